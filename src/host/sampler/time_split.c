#include "host/sampler/time_split.h"

#include "format/region_read.h"

/* A thread that shares its processor with three others still computes, and one of five does not. */
#define STARVED_PERCENT 78u

static uint64_t gained(uint64_t before, uint64_t after, uint64_t most)
{
    uint64_t gain = kymo_ticks_between(before, after);

    return gain < most ? gain : most;
}

static void split_stretch(struct time_split *split, const struct thread_state *before,
                          struct thread_state *after)
{
    uint64_t whole = after->read_ns - before->read_ns;
    uint64_t running = gained(before->running_ns, after->running_ns, whole);
    /* The kernel counts a wait only at its end, and may not count throttling at all. */
    bool never_slept = before->activity == ACTIVITY_RUNNABLE &&
                       after->activity == ACTIVITY_RUNNABLE && before->sleeps == after->sleeps;
    uint64_t queued = never_slept ? whole - running
                                  : gained(before->queued_ns, after->queued_ns, whole - running);
    uint64_t resting = whole - running - queued;
    bool was_stopped = after->activity == ACTIVITY_STOPPED ||
                       (before->activity == ACTIVITY_STOPPED && after->activity != ACTIVITY_ASLEEP);
    enum stall_cause rest = was_stopped ? CAUSE_DESCHEDULED : CAUSE_BLOCKED;

    /* Running time comes in ticks, so what does not fit in this stretch is left for the next. */
    after->running_ns = before->running_ns + running;
    split->whole_ns += whole;
    split->queued_ns += queued;
    split->parts_ns[CAUSE_COMPUTING] += running;
    split->parts_ns[rest] += resting;
    split->parts_ns[resting > running ? rest : CAUSE_COMPUTING] += queued;
}

void split_time(struct time_split *split, const struct thread_state *state)
{
    struct thread_state after = *state;

    if (split->latest.read_ns != 0)
        split_stretch(split, &split->latest, &after);
    split->latest = after;
}

enum stall_cause judge_cause(const struct time_split *split)
{
    static const enum stall_cause of_a_moment[] = {[ACTIVITY_RUNNABLE] = CAUSE_COMPUTING,
                                                   [ACTIVITY_ASLEEP] = CAUSE_BLOCKED,
                                                   [ACTIVITY_STOPPED] = CAUSE_DESCHEDULED};
    enum stall_cause largest = CAUSE_COMPUTING;

    if (split->whole_ns == 0)
        return split->latest.read_ns != 0 ? of_a_moment[split->latest.activity] : CAUSE_UNKNOWN;
    if (split->queued_ns > split->whole_ns / 100 * STARVED_PERCENT)
        return CAUSE_DESCHEDULED;
    for (enum stall_cause cause = CAUSE_BLOCKED; cause < STALL_CAUSES; cause++)
        largest = split->parts_ns[cause] > split->parts_ns[largest] ? cause : largest;
    return largest;
}
