/*
 * Hardware breakpoints through perf events. A hit is only noted in a buffer: the thread gets no
 * signal and goes on. The kernel removes them when kymo ends, however it does.
 */
#ifndef KYMO_HOST_SAMPLER_OUTSIDE_BREAKPOINT_H
#define KYMO_HOST_SAMPLER_OUTSIDE_BREAKPOINT_H

#include "host/proc/thread_state.h"

/* It starts as zeros. */
struct breakpoint {
    /* NULL while it is closed. */
    struct perf_event_mmap_page *control;
    int event;
    /* It turns itself off after so many more hits, since each costs the thread microseconds. */
    uint32_t hits_left;
    uint32_t hits_allowed;
};

struct hit {
    uint64_t ns;
    /* The registers of a system call's number and first three arguments, and the stack pointer. */
    struct kernel_entry entry;
    /* The fourth argument of a function. */
    uint64_t fourth;
};

/* Sets it for so many hits, unless it was and has some left. False if that is refused. */
bool breakpoint_arm(struct breakpoint *point, pid_t thread, uint64_t address, uint32_t hits);

/* Takes the oldest hit. False if there is none. */
bool breakpoint_take(struct breakpoint *point, struct hit *hit);
void breakpoint_close(struct breakpoint *point);

/* Whether this user can have them on this machine. */
bool has_breakpoints(void);

#endif
