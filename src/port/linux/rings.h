/* How many rings this process needs, and which thread writes to which. */
#ifndef KYMO_PORT_RINGS_H
#define KYMO_PORT_RINGS_H

#include "core/recorder.h"

#include <sched.h>

struct kymo_ring_plan {
    cpu_set_t processors;
    bool by_concurrency_id;
    uint32_t rseq_rings;
    uint32_t try_lock_rings;
};

/* Completes a plan that is zeros but for its processors. It makes no system call. */
void kymo_plan_rings_for(struct kymo_ring_plan *plan, long online);

/* For the processors that the kernel allows this process. */
void kymo_plan_rings(struct kymo_ring_plan *plan);

static inline uint32_t kymo_planned_rings(const struct kymo_ring_plan *plan)
{
    return plan->rseq_rings + plan->try_lock_rings + 1;
}

/* For a recorder whose region has kymo_planned_rings rings. */
void kymo_assign_rings(struct kymo_recorder *recorder, const struct kymo_ring_plan *plan);

/* Whether the recorder's rings are assigned just as this plan would. */
bool kymo_rings_follow(const struct kymo_recorder *recorder, const struct kymo_ring_plan *plan);

/* In a forked child, frees the rings that the parent's other threads held. */
void kymo_unlock_rings(struct kymo_recorder *recorder);

/*
 * The library waits for the last ring. The agent may not, so it discards the write if that is
 * taken.
 */
void kymo_lock_last_ring(struct kymo_claim *claim);
void kymo_unlock_last_ring(const struct kymo_claim *claim);

#endif
