/*
 * Splits a thread's time into computing, blocked and descheduled, from readings of its state.
 *
 * The kernel counts a thread's time on a processor and in its queue, but not time that a quota or a
 * hypervisor took. So descheduled time is what is left of a runnable thread's time after its
 * running time. Samples only say where the time went: a sleeping thread is easier to catch than a
 * running one, so each kind is scaled to the kernel's counts.
 */
#include "host/sampler/stall_sampler.h"

#include "host/util/time_range.h"

#include <string.h>
#include <time.h>

/* Readings stand for at most as much unseen time as they span, and this much more. */
#define UNSEEN_NS_MAX UINT64_C(200000000)

void add_reading(struct time_split *split, const struct thread_state *state)
{
    const struct thread_state *before = &split->latest;

    if (before->read_ns == 0) {
        split->first = *state;
    } else if (before->activity != ACTIVITY_RUNNABLE || state->activity != ACTIVITY_RUNNABLE ||
               before->sleeps != state->sleeps) {
        bool was_stopped =
            state->activity == ACTIVITY_STOPPED ||
            (before->activity == ACTIVITY_STOPPED && state->activity != ACTIVITY_ASLEEP);

        *(was_stopped ? &split->stopped_ns : &split->asleep_ns) += earlier_by(
            state->read_ns - before->read_ns, earlier_by(state->running_ns, before->running_ns) +
                                                  earlier_by(state->queued_ns, before->queued_ns));
    }
    split->woke_at_last = before->read_ns != 0 && state->sleeps > before->sleeps + 1;
    if (before->read_ns == split->first.read_ns)
        split->woke_at_first = split->woke_at_last;
    split->latest = *state;
}

/* The kernel adds to a running thread's time only this often. */
static uint64_t tick_ns(void)
{
    struct timespec tick = {0};

    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    return (uint64_t)tick.tv_nsec;
}

/*
 * A runnable thread that did not run was descheduled, whether by a queue, a quota or a hypervisor.
 * The kernel counts only the first of those, so that time is what the others leave.
 */
static void split_watched_time(const struct time_split *split, bool was_seen_running,
                               uint64_t parts_ns[CAUSES])
{
    uint64_t whole_ns = split->latest.read_ns - split->first.read_ns;
    uint64_t running_ns =
        earlier_of(earlier_by(split->latest.running_ns, split->first.running_ns), whole_ns);
    uint64_t asleep_ns = earlier_of(split->asleep_ns, whole_ns - running_ns);
    uint64_t rest_ns = whole_ns - running_ns - asleep_ns;
    uint64_t counted_ns =
        split->stopped_ns + earlier_by(split->latest.queued_ns, split->first.queued_ns);
    /* Up to a tick of the rest may be running time that the kernel has not added yet. */
    uint64_t unsure_ns = split->latest.activity == ACTIVITY_RUNNABLE
                             ? earlier_of(earlier_by(rest_ns, counted_ns), tick_ns())
                             : 0;

    parts_ns[CAUSE_COMPUTING] = running_ns + (running_ns != 0 || was_seen_running ? unsure_ns : 0);
    parts_ns[CAUSE_BLOCKED] = asleep_ns;
    parts_ns[CAUSE_DESCHEDULED] = rest_ns - unsure_ns;
}

/* Shares out the time before the first reading or after the last, as that reading suggests. */
static void add_unseen_time(const uint64_t watched_ns[CAUSES], enum activity activity,
                            bool keeps_waking, bool was_seen_running, uint64_t ns,
                            uint64_t parts_ns[CAUSES])
{
    uint64_t shares[CAUSES] = {0};

    if (activity == ACTIVITY_RUNNABLE || keeps_waking)
        memcpy(shares, watched_ns, sizeof shares);
    if (activity == ACTIVITY_RUNNABLE && !keeps_waking)
        shares[CAUSE_BLOCKED] = 0;

    uint64_t sum = shares[CAUSE_COMPUTING] + shares[CAUSE_BLOCKED] + shares[CAUSE_DESCHEDULED];

    for (enum cause cause = CAUSE_COMPUTING; cause < CAUSES; cause++)
        parts_ns[cause] += share_of(ns, shares[cause], sum);
    /* A thread that has just been woken is runnable too, so that alone proves nothing. */
    if (sum == 0 && (activity != ACTIVITY_RUNNABLE || was_seen_running))
        parts_ns[activity == ACTIVITY_RUNNABLE ? CAUSE_COMPUTING
                 : activity == ACTIVITY_ASLEEP ? CAUSE_BLOCKED
                                               : CAUSE_DESCHEDULED] += ns;
}

void split_stall(const struct time_split *split, uint64_t start_ns, bool was_seen_running,
                 struct stall *stall)
{
    uint64_t watched_ns[CAUSES] = {0};
    uint64_t *parts_ns = stall->cause_ns;

    if (split->first.read_ns == 0)
        return;
    split_watched_time(split, was_seen_running, watched_ns);
    memcpy(parts_ns, watched_ns, sizeof watched_ns);

    uint64_t span_ns = split->latest.read_ns - split->first.read_ns;
    uint64_t unseen_ns = earlier_by(stall->run.duration_ns, span_ns);
    uint64_t before_ns = earlier_of(earlier_by(split->first.read_ns, start_ns), unseen_ns);

    add_unseen_time(watched_ns, split->first.activity, split->woke_at_first, was_seen_running,
                    earlier_of(before_ns, span_ns + UNSEEN_NS_MAX), parts_ns);
    add_unseen_time(watched_ns, split->latest.activity, split->woke_at_last, was_seen_running,
                    earlier_of(unseen_ns - before_ns, span_ns + UNSEEN_NS_MAX), parts_ns);

    /* The readings also span whatever preempted the run, which is no part of its length. */
    uint64_t sum_ns = explained_ns(stall);

    for (enum cause cause = CAUSE_COMPUTING; cause < CAUSES; cause++) {
        if (sum_ns > stall->run.duration_ns)
            parts_ns[cause] = share_of(stall->run.duration_ns, parts_ns[cause], sum_ns);
        if (parts_ns[cause] > parts_ns[stall->cause])
            stall->cause = cause;
    }
    /* Rounding takes up to a nanosecond from each share. */
    if (stall->run.duration_ns - explained_ns(stall) <= 3 * CAUSES)
        parts_ns[stall->cause] += stall->run.duration_ns - explained_ns(stall);
}
