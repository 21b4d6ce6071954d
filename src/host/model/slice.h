/*
 * Slices are the intervals that the analysis gives to the outputs that draw a timeline.
 *
 * Asked to, the analysis tells of each run, interrupt, call, wake-up and gap as a slice, at the
 * place where it bills that time. So a picture cannot disagree with the report. Slices come as they
 * end, since only then is it known whose a run was, and whether it counts. timeline.c makes them
 * nest.
 *
 * Perfetto and the page first take a whole analysis, for final names and the worst stalls, and then
 * replay the events for the slices. Memory thus grows with tasks and open calls, but not with
 * events. The page replays twice: once to count what each grain of summary would leave, and once to
 * keep that.
 */
#ifndef KYMO_HOST_MODEL_SLICE_H
#define KYMO_HOST_MODEL_SLICE_H

#include "host/model/profile.h"

/* The owner of an event. For a switch, or a run's begin or end, the task is the one it names. */
struct attribution {
    /* Positions in the profile, or NO_INDEX. */
    uint32_t task;
    uint32_t executor;
    /* The Linux thread, or 0. */
    uint32_t thread;
};

enum slice_kind {
    SLICE_RUN,
    /* It belongs to the executor that it interrupted, or else to the thread. */
    SLICE_INTERRUPT,
    /* It belongs to a task, or else to a thread, or else to an RTEMS processor's interrupts. */
    SLICE_CALL,
    /* What a task was doing. Each task has a lane, in which these do not overlap. */
    SLICE_STATE,
    /* An instant, which belongs to the waker. */
    SLICE_WAKE,
    /* Events were lost on an RTEMS processor or, if there is no executor, in any ring. */
    SLICE_GAP
};

/*
 * Slices are emitted as they end, so inner ones come first. An executor's slices nest, and so do a
 * lane's. All are clipped to the range.
 */
struct slice {
    enum slice_kind kind;
    struct attribution owner;
    uint64_t start_ns;
    uint64_t end_ns;
    /* How many slices are around it. */
    uint32_t depth;
    /* False if there is no enclosing slice, or that is known to have begun earlier. */
    bool may_start_with_outer;
    /* Its begin or its end was not seen, or is outside the range. */
    bool is_partial;
    /* A number from 1 that links a wake-up to the run that it led to, or 0. */
    uint64_t wake;
    union {
        struct {
            /* The run's length without the time for which it was preempted. */
            uint64_t own_ns;
            uint64_t task_id;
            /* An enum kymo_reason. */
            uint32_t reason;
            bool is_stall;
            /* The run was seen in events before its end, and not only in a note. */
            bool is_followed;
        } run;
        struct {
            struct code_point code;
            /* An index that is the same for all calls of one function. */
            uint32_t function;
            /* Several tasks of one node can have calls open, so each call stack gets a lane. */
            uint32_t lane;
        } call;
        struct {
            uint64_t vector;
            /* It is not nested in another interrupt of the same owner. */
            bool is_outermost;
        } interrupt;
        struct {
            uint32_t lane;
            enum task_activity activity;
            /* The name of what it is blocked on, or NULL. It is the recording's. */
            const char *object;
        } state;
        uint32_t woken_task;
        /* The number of lost events, or 0 if it is not known. */
        uint64_t lost;
    };
};

struct slice_sink {
    void (*take)(void *context, const struct slice *slice);
    void *context;
};

#endif
