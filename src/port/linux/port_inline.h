/* The Linux port's hot functions. Included by core/recorder.h. */
#ifndef KYMO_PORT_INLINE_H
#define KYMO_PORT_INLINE_H

#include "clock.h"
#include "rseq_commit.h"

/* Initial-exec, since the other models may allocate at first use, which a signal handler cannot. */
#define KYMO_THREAD_LOCAL _Thread_local __attribute__((tls_model("initial-exec")))

extern __attribute__((visibility("hidden"))) KYMO_THREAD_LOCAL struct kymo_context kymo_context;

/* gcc has no macro for UBSan, but knows this builtin only under a sanitizer. */
#ifdef __has_builtin
#if __has_builtin(__builtin___ubsan_handle_type_mismatch_v1)
#define KYMO_UNDER_GCC_SANITIZER
#endif
#endif

static inline struct kymo_context *kymo_port_context(void)
{
    struct kymo_context *context = &kymo_context;

#ifdef KYMO_UNDER_GCC_SANITIZER
    /*
     * Otherwise UBSan's NULL check uses the flags of an `add`, which a static link turns into
     * `lea`.
     */
    __asm__("" : "+r"(context));
#endif
    return context;
}

static inline uint64_t kymo_port_counter(void)
{
    return kymo_read_counter();
}

/*
 * The ring that rseq last chose for this thread. It is never NULL, but at first matches no
 * recorder.
 */
extern __attribute__((visibility("hidden")))
KYMO_THREAD_LOCAL const struct kymo_ring_choice *kymo_last_choice;

/*
 * This assumes the thread's last ring, and the commit fails if rseq now gives another. A read of
 * the counter waits for every load before it, so the other loads come after it and overlap with it.
 */
static inline bool kymo_port_try_claim(struct kymo_recorder *recorder, struct kymo_claim *claim)
{
    const struct kymo_ring_choice *choice = kymo_load(&kymo_last_choice);

    /* The context gives the ring in one load less than the choice does. */
    claim->ring = (struct kymo_ring *)kymo_load(&kymo_context.ring);
    claim->hold.choice = choice;
    if (kymo_unlikely(choice->hot_for != recorder) || kymo_unlikely(choice->ring != claim->ring))
        return false;
    claim->head = kymo_load(&claim->ring->head);
    /* Keeps the compiler from reading the counter or the mark before the head. */
    kymo_order_for_handlers();
    claim->now = kymo_unchecked_cycles();
    return true;
}

static inline bool kymo_port_commit_one(const struct kymo_recorder *recorder,
                                        const struct kymo_claim *claim, kymo_event event,
                                        uintptr_t data)
{
    uint32_t *slot = claim->hold.choice->items + (claim->head / 2 & recorder->ring_mask) * 3;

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
           kymo_rseq_commit_few(&recorder->port, claim, claim->hold.choice->items + place * 3,
                                items, count);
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
