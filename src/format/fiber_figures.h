/* The fiber runtime's figures, as a region's snapshots section has them. */
#ifndef KYMO_FORMAT_FIBER_FIGURES_H
#define KYMO_FORMAT_FIBER_FIGURES_H

#include "format/shared_memory.h"

#include <kymo/snapshot.h>

#define KYMO_GROUP_ENTRIES 256u
#define KYMO_DEDICATED_ENTRIES_FROM 128u

/* Stacks are counted in these, so that the gauges fit one cache line. */
#define KYMO_STACK_UNIT 4096u

/* What must add up. A reader takes it in one cache miss, so a busy writer cannot starve it. */
struct kymo_group_gauges {
    /* Most changes are to these two alone, and are one store in the copy that is in force. */
    union {
        struct {
            uint32_t ready;
            uint32_t waiting;
        };
        uint64_t ready_and_waiting;
    };
    uint32_t running;
    uint32_t migrating;
    uint32_t finished;
    uint32_t pinned;
    uint32_t timer_waits;
    uint32_t descriptor_waits;
    uint32_t interrupt_waits;
    uint32_t file_waits;
    uint32_t pending_files;
    uint32_t dormant;
    uint32_t dormant_units;
    uint32_t cold;
    uint32_t cold_units;
    /* Odd while this copy is written. Of two that are even, the later is in force. */
    uint32_t version;
};

/* Each is one word, and needs no agreement with the others. */
enum kymo_group_word {
    KYMO_GROUP_DISPATCHES,
    KYMO_GROUP_WAKEUPS,
    KYMO_GROUP_POLL_BATCHES,
    KYMO_GROUP_POLL_EVENTS,
    KYMO_GROUP_IDLE_WAITS,
    /* Twice the idle nanoseconds. While it is idle: twice what to take from the clock, plus one. */
    KYMO_GROUP_IDLE_TIME,
    /* Moments of CLOCK_MONOTONIC, or zero. */
    KYMO_GROUP_STARTED_NS,
    KYMO_GROUP_STOPPED_NS,
    /* A kymo_thread_state plus one, or zero for a group that does not exist. */
    KYMO_GROUP_THREAD_STATE,
    KYMO_GROUP_RESERVED,
    KYMO_GROUP_MIGRATIONS_IN,
    KYMO_GROUP_MIGRATIONS_OUT,
    KYMO_GROUP_COLD_ACCEPTED,
    KYMO_GROUP_COLD_FAILURES,
    KYMO_GROUP_PAGEOUT_ACCEPTED,
    KYMO_GROUP_PAGEOUT_FAILURES,
    KYMO_GROUP_WORDS
};

struct kymo_group_entry {
    struct kymo_group_gauges copies[2];
    uint64_t words[KYMO_GROUP_WORDS];
};

struct kymo_fiber_figures {
    struct kymo_group_entry groups[KYMO_GROUP_ENTRIES];
    /* For kymo_read_committed. */
    struct kymo_stack_pool_snapshot pool_copies[2];
    uint32_t pool_version;
    /* A kymo_fatal_context. */
    uint32_t last_fatal;
};

_Static_assert(sizeof(struct kymo_group_gauges) == 64, "the gauges are one cache line");
_Static_assert(sizeof(struct kymo_group_entry) == 256, "groups share no cache line");

/* Read `now_ns` after the words. */
static inline struct kymo_group_snapshot kymo_group_figures(uint32_t group,
                                                            const struct kymo_group_gauges *gauges,
                                                            const uint64_t words[KYMO_GROUP_WORDS],
                                                            uint64_t now_ns)
{
    uint64_t started_ns = words[KYMO_GROUP_STARTED_NS];
    uint64_t end_ns = words[KYMO_GROUP_STOPPED_NS] != 0 ? words[KYMO_GROUP_STOPPED_NS] : now_ns;
    uint64_t uptime_ns = started_ns != 0 && end_ns > started_ns ? end_ns - started_ns : 0;
    uint64_t idle_ns = words[KYMO_GROUP_IDLE_TIME] / 2;

    if (words[KYMO_GROUP_IDLE_TIME] % 2 != 0)
        idle_ns = end_ns > idle_ns ? end_ns - idle_ns : 0;
    return (struct kymo_group_snapshot){
        .group = group,
        .thread_state = (uint32_t)words[KYMO_GROUP_THREAD_STATE] - 1,
        .dedicated = group >= KYMO_DEDICATED_ENTRIES_FROM,
        .reserved = words[KYMO_GROUP_RESERVED] != 0,
        .members = (uint64_t)gauges->ready + gauges->waiting + gauges->running + gauges->migrating +
                   gauges->finished,
        .pinned_members = gauges->pinned,
        .ready = gauges->ready,
        .waiting = gauges->waiting,
        .running = gauges->running,
        .migrating = gauges->migrating,
        .finished = gauges->finished,
        .timer_waits = gauges->timer_waits,
        .descriptor_waits = gauges->descriptor_waits,
        .interrupt_waits = gauges->interrupt_waits,
        .file_waits = gauges->file_waits,
        .pending_file_submissions = gauges->pending_files,
        .dormancy_candidates = gauges->dormant,
        .dormancy_candidate_bytes = (uint64_t)gauges->dormant_units * KYMO_STACK_UNIT,
        .cold_stacks = gauges->cold,
        .cold_stack_bytes = (uint64_t)gauges->cold_units * KYMO_STACK_UNIT,
        .cold_advice_attempts = words[KYMO_GROUP_COLD_ACCEPTED] + words[KYMO_GROUP_COLD_FAILURES],
        .cold_advice_accepted = words[KYMO_GROUP_COLD_ACCEPTED],
        .cold_advice_failures = words[KYMO_GROUP_COLD_FAILURES],
        .pageout_advice_attempts =
            words[KYMO_GROUP_PAGEOUT_ACCEPTED] + words[KYMO_GROUP_PAGEOUT_FAILURES],
        .pageout_advice_accepted = words[KYMO_GROUP_PAGEOUT_ACCEPTED],
        .pageout_advice_failures = words[KYMO_GROUP_PAGEOUT_FAILURES],
        .dispatches = words[KYMO_GROUP_DISPATCHES],
        .poll_batches = words[KYMO_GROUP_POLL_BATCHES],
        .poll_events = words[KYMO_GROUP_POLL_EVENTS],
        .wakeups = words[KYMO_GROUP_WAKEUPS],
        .migrations_in = words[KYMO_GROUP_MIGRATIONS_IN],
        .migrations_out = words[KYMO_GROUP_MIGRATIONS_OUT],
        .uptime_nanoseconds = uptime_ns,
        .idle_nanoseconds = idle_ns < uptime_ns ? idle_ns : uptime_ns,
        .idle_waits = words[KYMO_GROUP_IDLE_WAITS],
    };
}

/*
 * A fiber's record in the program's own memory, from its task slot on. The watcher finds a running
 * fiber's stack by this, and the runtime asserts that it fits.
 */
struct kymo_fiber_view {
    uint64_t before_task;
    uint64_t task;
    uint64_t after_task;
    /* As of its latest switch. */
    uint64_t stack_pointer;
    uint64_t before_stack[4];
    uint64_t stack_bottom;
    uint64_t stack_size;
};

#endif
