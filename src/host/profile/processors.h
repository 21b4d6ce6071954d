/* Bills an RTEMS processor's time, as its thread and its interrupts come and go. */
#ifndef KYMO_HOST_PROFILE_PROCESSORS_H
#define KYMO_HOST_PROFILE_PROCESSORS_H

#include "host/profile/owners.h"
#include "host/profile/tracker.h"

struct processor {
    struct executor *executor;
    uint32_t task;
    uint32_t interrupts;
    /* Time before this is already in one of the sums. */
    uint64_t since;
    uint64_t run_start;
    /* Outside interrupts: the open run's time, or with no task, the time since the last one. */
    uint64_t open_ns;
    /* The same, for a cut. Otherwise its time in range is not kept up. */
    struct cut_time open_part;
    bool saw_begin;
    bool span_had_task;
    /* Time that the counter missed in the open interrupt. The next event tells whose it was. */
    uint64_t skip_start;
    uint64_t skip_end;
    interrupt_stack open_interrupts;
    struct call_stack interrupt_stack;
    struct call_stack untasked_stack;
};

struct switch_tracker {
    struct analysis *analysis;
    struct profile *profile;
    /* May be NULL. */
    struct timeline *timeline;
    struct owners owners;
    struct processor *processors;
    uint64_t mismatches;
};

void advance_processor(const struct switch_tracker *tracker, struct processor *processor,
                       const struct event *event);

uint64_t open_in_range(const struct switch_tracker *tracker, const struct processor *processor);

void enter_interrupt(const struct switch_tracker *tracker, struct processor *processor,
                     const struct event *event);

void note_missed_time(const struct switch_tracker *tracker, struct processor *processor,
                      const struct event *event);

void exit_interrupt(struct switch_tracker *tracker, struct processor *processor,
                    const struct event *event);

void end_thread_run(struct switch_tracker *tracker, struct processor *processor,
                    const struct event *event, bool is_open);

void begin_thread_run(struct switch_tracker *tracker, struct processor *processor,
                      const struct event *event);

void end_processor_span(struct switch_tracker *tracker, struct processor *processor,
                        const struct event *event);

#endif
