/*
 * Which thread an RTEMS id stands for at each moment, and how a processor's time is billed to
 * threads and interrupts.
 */
#ifndef KYMO_HOST_PROFILE_RTEMS_THREADS_H
#define KYMO_HOST_PROFILE_RTEMS_THREADS_H

#include "host/profile/tracker.h"

/* Kept beside each task in the profile, at the same position. */
struct owner {
    /* No earlier owner of its id was seen. */
    bool is_first;
    bool was_created;
    bool has_ended;
    bool was_deleted;
    /* How many creates this id has had so far, including this owner's. */
    uint64_t creates;
    uint64_t left_ns;
    struct call_stack stack;
};

/* A thread name whose items are arriving on a processor, after a create or a THREAD_ID. */
struct naming {
    bool is_open;
    bool is_rename;
    uint32_t task;
    uint64_t ns;
    struct item_string name;
};

struct owners {
    const struct recording *recording;
    struct profile *profile;
    struct id_map task_by_id;
    LIST(struct owner) list;
    struct naming *namings;
    /* The task that stands for all threads past the limit, or NO_INDEX. */
    uint32_t other;
};

/* Gives each thread in the header its task. */
void owners_init(struct owners *owners, const struct recording *recording, struct profile *profile);
void owners_free(struct owners *owners);

uint32_t find_new_owner(struct owners *owners, uint64_t id);

/* Returns the task that has this id now. */
static inline uint32_t owner_of(struct owners *owners, uint64_t id)
{
    uint32_t task = id_map_get(&owners->task_by_id, id);

    return task != NO_INDEX && !owners->list.items[task].was_deleted ? task
                                                                     : find_new_owner(owners, id);
}

/* Accepts any event, and acts on those that create, name or end threads. */
void owners_track(struct owners *owners, const struct event *event);

struct processor {
    struct executor *executor;
    uint32_t task;
    uint32_t interrupts;
    /* Time before this is already in one of the sums. */
    uint64_t since;
    uint64_t run_start;
    /* Outside interrupts: the open run's time, or with no task, the time since the last one. */
    uint64_t open_ns;
    /* The same time, clipped to the range. It is valid only if the profile is filtered. */
    struct range_time open_part;
    bool saw_begin;
    bool span_had_task;
    /* Time that the counter missed in the open interrupt. The next event tells whose it was. */
    uint64_t skip_start;
    uint64_t skip_end;
    interrupt_stack open_interrupts;
    /* The executor's interrupt time that those have been given. */
    uint64_t billed_ns;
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
