#include "rings.h"

#include <sys/auxv.h>

/* From the kernel's rseq and auxvec headers, which may be too old to have them. */
#define RSEQ_CPU_ID_OFFSET 4
#define RSEQ_MM_CID_OFFSET 24
#define AUXV_RSEQ_FEATURE_SIZE 27

/* Without rseq, a preempted thread keeps its ring, so there are more rings than processors. */
#define RINGS_FOR_PREEMPTED 6u

/* With rseq, these serve threads that are later allowed on processors that have no ring. */
#define RINGS_FOR_OTHER_PROCESSORS 2u

#define PROCESSOR_RINGS_MAX (KYMO_RINGS_MAX - RINGS_FOR_PREEMPTED - 1)

/* A debugger that single-steps aborts every sequence. */
#define RSEQ_FAILURES_MAX 16u

/* glibc 2.35 and later register rseq for every thread. */
extern const ptrdiff_t __rseq_offset __attribute__((weak));
extern const unsigned __rseq_size __attribute__((weak));

KYMO_THREAD_LOCAL struct kymo_context kymo_context;

static const struct kymo_ring_choice no_choice;

KYMO_THREAD_LOCAL const struct kymo_ring_choice *kymo_last_choice = &no_choice;

/* The try-lock ring that this thread had last, plus one. Staying there saves marks. */
static KYMO_THREAD_LOCAL uint32_t preferred_ring;

void kymo_plan_rings_for(struct kymo_ring_plan *plan, long online)
{
    uint32_t allowed = 0;

    for (size_t id = 0; id < KYMO_PROCESSOR_IDS; id++)
        allowed += CPU_ISSET(id, &plan->processors) != 0;

    uint32_t rings = allowed < PROCESSOR_RINGS_MAX ? allowed : PROCESSOR_RINGS_MAX;

    if (KYMO_HAS_RSEQ_COMMIT && &__rseq_size != NULL && __rseq_size != 0) {
        plan->by_concurrency_id = getauxval(AUXV_RSEQ_FEATURE_SIZE) >= RSEQ_MM_CID_OFFSET + 4;
        plan->rseq_rings = rings;
        plan->try_lock_rings = (long)rings < online ? RINGS_FOR_OTHER_PROCESSORS : 0;
    } else {
        plan->try_lock_rings = rings + RINGS_FOR_PREEMPTED;
    }
}

/* Whether `id` gets a ring, when `assigned` lower ids have one. */
static bool gets_ring(const struct kymo_ring_plan *plan, size_t id, uint32_t assigned)
{
    return assigned < plan->rseq_rings &&
           (plan->by_concurrency_id || CPU_ISSET(id, &plan->processors));
}

void kymo_assign_rings(struct kymo_recorder *recorder, const struct kymo_ring_plan *plan)
{
    struct kymo_port_state *port = &recorder->port;

    port->rseq_rings = 0;
    port->try_lock_rings = plan->try_lock_rings;
    if (plan->rseq_rings == 0)
        return;
    port->rseq_offset = __rseq_offset;
    port->id_offset =
        __rseq_offset + (plan->by_concurrency_id ? RSEQ_MM_CID_OFFSET : RSEQ_CPU_ID_OFFSET);
    for (uint32_t id = 0; id < KYMO_PROCESSOR_IDS; id++) {
        if (!gets_ring(plan, id, port->rseq_rings))
            continue;
        port->by_id[id] =
            (struct kymo_ring_choice){&recorder->view.rings[port->rseq_rings],
                                      kymo_ring_items(&recorder->view, port->rseq_rings),
                                      kymo_counter.is_cycles ? recorder : NULL, id};
        port->rseq_rings++;
    }
}

bool kymo_rings_follow(const struct kymo_recorder *recorder, const struct kymo_ring_plan *plan)
{
    uint32_t assigned = 0;

    for (size_t id = 0; id < KYMO_PROCESSOR_IDS; id++) {
        bool has_ring = recorder->port.by_id[id].ring != NULL;

        if (has_ring != gets_ring(plan, id, assigned))
            return false;
        assigned += has_ring;
    }
    return recorder->port.try_lock_rings == plan->try_lock_rings;
}

void kymo_unlock_rings(struct kymo_recorder *recorder)
{
    for (uint32_t i = 0; i <= recorder->port.try_lock_rings; i++)
        kymo_store(&recorder->port.locks[i].word, 0);
}

static void claim_ring(const struct kymo_recorder *recorder, struct kymo_claim *claim,
                       uint32_t index)
{
    claim->ring = &recorder->view.rings[index];
    claim->items = kymo_ring_items(&recorder->view, index);
}

/*
 * A signal handler that finds its own thread's ring locked moves on to another, as it does from
 * any that is taken. So nothing waits for a writer that a handler has interrupted.
 */
static void lock_a_ring(struct kymo_recorder *recorder, struct kymo_claim *claim)
{
    struct kymo_port_state *port = &recorder->port;
    kymo_port_hold *hold = &claim->hold;

    if (preferred_ring == 0)
        preferred_ring = 1 + kymo_port_add(&port->next_try_lock_ring, 1) % KYMO_PROCESSOR_IDS;

    uint32_t choice = preferred_ring - 1;

    for (uint32_t tried = 0; tried < port->try_lock_rings; tried++, choice++) {
        if (choice >= port->try_lock_rings)
            choice %= port->try_lock_rings;

        hold->lock = &port->locks[choice].word;
        /* Partner: the store in kymo_port_release. */
        if (kymo_load(hold->lock) == 0 && kymo_port_swap(hold->lock, 0, 1)) {
            preferred_ring = 1 + choice;
            hold->how = KYMO_HELD_BY_TRY_LOCK;
            claim_ring(recorder, claim, port->rseq_rings + choice);
            return;
        }
    }
    hold->lock = &port->locks[port->try_lock_rings].word;
    hold->how = KYMO_HELD_AS_LAST_RING;
    claim_ring(recorder, claim, port->rseq_rings + port->try_lock_rings);
    kymo_lock_last_ring(claim);
}

/* NULL if this thread has no rseq, or its id no ring. */
static const struct kymo_ring_choice *choose_by_rseq(const struct kymo_port_state *port)
{
    uint32_t id = port->rseq_rings != 0 && kymo_has_rseq(port) ? kymo_rseq_id(port) : UINT32_MAX;

    return id < KYMO_PROCESSOR_IDS && port->by_id[id].ring != NULL ? &port->by_id[id] : NULL;
}

void kymo_port_claim(struct kymo_recorder *recorder, struct kymo_claim *claim, unsigned failures)
{
    const struct kymo_ring_choice *choice =
        failures < RSEQ_FAILURES_MAX ? choose_by_rseq(&recorder->port) : NULL;

    /* Partner: kymo_port_try_claim, in a signal handler. */
    kymo_store(&kymo_last_choice, choice != NULL ? choice : &no_choice);
    if (kymo_likely(choice != NULL)) {
        claim->hold.how = KYMO_HELD_BY_RSEQ;
        claim->hold.choice = choice;
        claim->ring = choice->ring;
        claim->items = choice->items;
    } else {
        lock_a_ring(recorder, claim);
    }
    claim->head = kymo_load(&claim->ring->head);
    /* Keeps the compiler from reading the counter or the mark before the head. */
    kymo_order_for_handlers();
    claim->now = kymo_port_counter();
}

bool kymo_port_commit(const struct kymo_recorder *recorder, struct kymo_claim *claim,
                      const struct kymo_item *items, size_t count,
                      const struct kymo_ring_mark *mark)
{
    if (claim->hold.how != KYMO_HELD_BY_RSEQ) {
        kymo_ring_append(recorder, claim, items, count, mark);
        return true;
    }

    uint64_t head = (claim->head + 2 * count) ^ (mark != NULL);

    if (!kymo_rseq_commit(&recorder->port, claim, recorder->ring_mask, items, count, mark, head))
        return false;
    claim->head = head;
    return true;
}

void kymo_port_release(struct kymo_claim *claim)
{
    if (claim->hold.how == KYMO_HELD_BY_TRY_LOCK)
        kymo_store_release(claim->hold.lock, 0);
    else if (claim->hold.how == KYMO_HELD_AS_LAST_RING)
        kymo_unlock_last_ring(claim);
}
