/* What the analysis sees happen, piece by piece, for the outputs that draw it. */
#ifndef KYMO_HOST_MODEL_SLICE_H
#define KYMO_HOST_MODEL_SLICE_H

#include "host/model/profile.h"

/* Whose event it was. For a switch, or a run's begin or end, the task is the one that it names. */
struct attribution {
    /* Positions in the profile, or NO_INDEX. */
    uint32_t task;
    uint32_t executor;
    /* The Linux thread, or 0. */
    uint32_t thread;
};

enum slice_kind {
    SLICE_RUN,
    /* It is of the executor that it broke into, or with none, of the thread. */
    SLICE_INTERRUPT,
    /* It is of a task, else of a thread, else of an RTEMS processor's interrupts. */
    SLICE_CALL,
    /* A moment, of the waker. */
    SLICE_WAKE,
    /* Events were lost: an RTEMS processor's, or with no executor, those of any ring. */
    SLICE_GAP
};

/*
 * Slices come as they end, so the inner before the outer. Those of an executor nest, and so do
 * those of a lane. All are clipped to the range.
 */
struct slice {
    enum slice_kind kind;
    struct attribution owner;
    uint64_t start_ns;
    uint64_t end_ns;
    /* How many slices are around it. */
    uint32_t depth;
    /* False where the slice around it is known to have begun earlier, or there is none. */
    bool may_start_with_outer;
    /* Its begin or its end was not seen, or is outside the range. */
    bool is_partial;
    /* For a wake-up and the run that it led to, its place among the wake-ups, from 1. Else 0. */
    uint64_t wake;
    union {
        struct {
            /* Without what preempted it. */
            uint64_t own_ns;
            uint64_t task_id;
            /* Of enum kymo_reason. */
            uint32_t reason;
            bool is_stall;
            /* Events tell of it before its end. */
            bool is_followed;
        } run;
        struct {
            struct code_point code;
            /* The same for all calls of a function, from 0. */
            uint32_t function;
            /* A node's tasks have calls open at once, so an owner can have several. From 0. */
            uint32_t lane;
        } call;
        struct {
            uint64_t vector;
            /* No other interrupt of its owner is around it. */
            bool is_outermost;
        } interrupt;
        uint32_t woken_task;
        /* 0 if that is not known. */
        uint64_t lost;
    };
};

struct slice_sink {
    void (*take)(void *context, const struct slice *slice);
    void *context;
};

#endif
