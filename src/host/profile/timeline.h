/* Makes slices that nest, even where events are missing or clocks disagree, and hands them on. */
#ifndef KYMO_HOST_PROFILE_TIMELINE_H
#define KYMO_HOST_PROFILE_TIMELINE_H

#include "host/model/slice.h"

struct timeline *timeline_open(struct slice_sink sink, struct time_range range);
void timeline_close(struct timeline *timeline);

/* With `holds_interrupts`, those told as inside a run since the executor's last are in this one. */
void timeline_run(struct timeline *timeline, struct slice run, bool holds_interrupts);

/* The interrupts that a processor or a thread is in. It starts as zeros, and free(items) ends it.
 */
struct open_interrupt {
    uint64_t start_ns;
    uint64_t vector;
    /* Its entry was lost. */
    bool is_implied;
};

typedef LIST(struct open_interrupt) interrupt_stack;

/* `level` is how many are around it. */
void timeline_enter_interrupt(interrupt_stack *stack, uint32_t level, const struct event *entry);

/* Where interrupts were, as they end. */
struct interrupt_place {
    struct attribution owner;
    bool is_in_run;
    uint64_t run_start_ns;
    /* The level of the outermost interrupt that is of this owner. */
    uint32_t first_level;
};

/* Ends those from `level` in. `exit` is NULL if none was seen. */
void timeline_leave_interrupts(struct timeline *timeline, interrupt_stack *stack, uint32_t level,
                               struct interrupt_place place, uint64_t ns, const struct event *exit);

/* `index` is its caller's lane, or NO_INDEX for an owner's outermost call. Returns its own. */
uint32_t timeline_enter_call(struct timeline *timeline, uint32_t index, struct attribution owner,
                             uint64_t ns);

/* Ends the innermost call of the lane that `call` names. It needs no owner, start or depth. */
void timeline_leave_call(struct timeline *timeline, struct slice call);

/* Returns the number for the run that it leads to: 0 if that `is_repeat` or is outside the range.
 */
uint64_t timeline_wake(struct timeline *timeline, struct attribution waker, uint32_t woken_task,
                       uint64_t ns, bool is_repeat);

void timeline_gap(struct timeline *timeline, uint32_t executor, uint64_t start_ns, uint64_t end_ns,
                  uint64_t lost);

#endif
