/* The Linux port's hot functions. Included by core/recorder.h. */
#ifndef KYMO_PORT_INLINE_H
#define KYMO_PORT_INLINE_H

#include "clock.h"
#include "rseq_commit.h"

/* Initial-exec, since the other models may allocate at first use, which a signal handler cannot. */
#define KYMO_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

extern __attribute__((visibility("hidden"))) KYMO_THREAD_LOCAL struct kymo_context kymo_context;

static inline struct kymo_context *kymo_port_context(void)
{
    return &kymo_context;
}

static inline uint64_t kymo_port_counter(void)
{
    return kymo_counter.is_cycles ? kymo_scaled_cycles() : kymo_clock_ticks();
}

/* Chooses this processor's ring, if its id is below `ids` and has one. */
static inline bool kymo_claim_by_rseq(struct kymo_port_state *port, struct kymo_claim *claim,
                                      uint32_t ids)
{
    uint32_t id = kymo_rseq_id(port);

    if (id >= ids || port->by_id[id].ring == NULL)
        return false;
    claim->hold.id = id;
    claim->ring = port->by_id[id].ring;
    claim->items = port->by_id[id].items;
    claim->head = kymo_load(&claim->ring->head);
    /* Keeps the compiler from reading the counter or the mark before the head. */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return true;
}

/*
 * A read of the counter waits for every load before it, while what follows runs in its shadow. So
 * this goes by the thread's last ring, and only afterwards looks whether that is still the one. A
 * thread that has no rseq gets no further, since no mark in such a ring is its own.
 */
static inline bool kymo_port_try_claim(struct kymo_recorder *recorder, struct kymo_claim *claim)
{
    const struct kymo_port_state *port = &recorder->port;

    claim->ring = (struct kymo_ring *)kymo_load(&kymo_context.ring);
    if (kymo_unlikely(claim->ring == NULL || port->hot_ids == 0))
        return false;
    claim->head = kymo_load(&claim->ring->head);
    /* Keeps the compiler from reading the counter or the mark before the head. */
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    claim->now = kymo_scaled_cycles();
    claim->hold.id = kymo_rseq_id(port);
    if (kymo_unlikely(claim->hold.id >= port->hot_ids))
        return false;
    claim->items = port->by_id[claim->hold.id].items;
    return kymo_likely(port->by_id[claim->hold.id].ring == claim->ring);
}

static inline bool kymo_port_commit_one(const struct kymo_recorder *recorder,
                                        const struct kymo_claim *claim, kymo_event event,
                                        uintptr_t data)
{
    uint32_t *slot = claim->items + (claim->head / 2 & recorder->ring_mask) * 3;

    return kymo_rseq_commit_one(&recorder->port, claim, slot, kymo_item_word(event, claim->now),
                                data);
}

KYMO_HOT bool kymo_port_commit_few(const struct kymo_recorder *recorder,
                                   const struct kymo_claim *claim, const struct kymo_item items[4],
                                   uint32_t count)
{
    size_t place = claim->head / 2 & recorder->ring_mask;

    /* Once a lap they would straddle the ring's end. */
    return kymo_likely(place + 3 <= recorder->ring_mask) &&
           kymo_rseq_commit_few(&recorder->port, claim, claim->items + place * 3, items, count);
}

static inline void kymo_port_abandon(const struct kymo_claim *claim)
{
    (void)claim;
}

static inline bool kymo_port_swap(uint32_t *word, uint32_t expected, uint32_t desired)
{
    return __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

static inline uint32_t kymo_port_add(uint32_t *word, uint32_t amount)
{
    return __atomic_fetch_add(word, amount, __ATOMIC_SEQ_CST);
}

static inline void kymo_port_add_local(uint64_t *sum, uint64_t amount)
{
    __atomic_fetch_add(sum, amount, __ATOMIC_RELAXED);
}

#endif
