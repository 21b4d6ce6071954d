#include "host/profile/delays.h"

#include <stdlib.h>

/* The last pass of a copy may have ended during it, and then is in the table as well. */
static bool is_listed(const struct delays *delays, const struct delay *pass)
{
    for (size_t i = 0; i < delays->list.count; i++) {
        const struct delay *other = &delays->list.items[i];
        uint64_t middle = pass->start_ns + pass->duration_ns / 2;

        if (other->executor == pass->executor && other->start_ns < middle && middle < end_of(other))
            return true;
    }
    return false;
}

static void list_delays(struct delays *delays, struct profile *profile,
                        const struct recording *recording, enum kymo_holdup_kind kind)
{
    const struct holdup_table *noted = &recording->metadata.figures.holdups[kind];
    uint64_t open_count = 0;

    delays->default_count = noted->default_count;
    for (size_t i = noted->list.count; i-- > 0;) {
        struct delay delay =
            delay_from(profile, recording, &noted->list.items[i], kind == KYMO_LONG_PASSES);

        if (delay.duration_ns <= profile->stall_ns)
            break;
        if ((kind == KYMO_LONG_PASSES && is_listed(delays, &delay)) ||
            !reaches_into(profile->range, delay.start_ns, end_of(&delay)))
            continue;
        open_count += delay.is_open;
        if (delays->count++ < DELAYS_KEPT)
            *LIST_ADD(delays->list) = delay;
    }
    if (profile->stall_ns == DEFAULT_STALL_NS && !recording->metadata.was_joined &&
        !profile->is_cut && profile->stall_ns < ticks_to_ns(recording, noted->floor_ticks) &&
        noted->default_count + open_count > delays->count)
        delays->count = noted->default_count + open_count;
}

static int earliest_first(const void *left, const void *right)
{
    return RISING(((const struct open_delay *)left)->delay->start_ns,
                  ((const struct open_delay *)right)->delay->start_ns);
}

void delays_init(struct delay_tracker *tracker, struct profile *profile,
                 const struct recording *recording)
{
    *tracker = (struct delay_tracker){0};
    list_delays(&profile->long_passes, profile, recording, KYMO_LONG_PASSES);
    list_delays(&profile->long_wakes, profile, recording, KYMO_LONG_WAITS);
    for (size_t i = 0; i < profile->long_wakes.list.count; i++)
        LIST_ADD(tracker->waits)->delay = &profile->long_wakes.list.items[i];
    sort_items(tracker->waits.items, tracker->waits.count, sizeof *tracker->waits.items,
               earliest_first);
}

static bool has_begun(const struct open_delay *wait, uint64_t ns)
{
    return wait->delay->start_ns < ns;
}

static void advance(struct delay_tracker *tracker, uint64_t ns)
{
    while (tracker->begun < tracker->waits.count &&
           has_begun(&tracker->waits.items[tracker->begun], ns))
        tracker->begun++;
    while (tracker->ended < tracker->begun && tracker->waits.items[tracker->ended].delay == NULL)
        tracker->ended++;
}

void delays_take_run(struct delay_tracker *tracker, const struct run *run, uint64_t end_ns)
{
    advance(tracker, end_ns);
    for (size_t i = tracker->ended; i < tracker->begun; i++) {
        struct open_delay *wait = &tracker->waits.items[i];

        if (wait->delay != NULL && wait->delay->executor == run->executor)
            add_part(wait, (struct filler){run->task, 1, run->duration_ns}, run->start_ns, end_ns);
    }
}

void delays_take_begin(struct delay_tracker *tracker, uint32_t executor, uint32_t node, uint64_t ns,
                       uint64_t known_since_ns)
{
    advance(tracker, ns);
    for (size_t i = tracker->ended; i < tracker->begun; i++) {
        struct open_delay *wait = &tracker->waits.items[i];
        struct delay *delay = wait->delay;

        /* A note and an event date a moment a little differently, so go by the node as well. */
        if (delay == NULL || delay->executor != executor ||
            (node == delay->task ? ns + CLOCKS_DIFFER_NS < end_of(delay)
                                 : ns < end_of(delay) + SAME_MOMENT_NS))
            continue;
        delay->is_estimate = known_since_ns > delay->start_ns + CLOCKS_DIFFER_NS;
        close_wait(wait, !delay->is_estimate);
    }
}

/* False where the totals rule out any over the threshold. */
static bool may_have_any(const struct profile *profile, enum kymo_holdup_kind kind)
{
    for (size_t i = 0; kind == KYMO_LONG_PASSES && i < profile->executors.count; i++) {
        const struct executor *executor = &profile->executors.items[i];

        if (executor->passes != 0 && executor->run_ns + executor->overhead_ns > profile->stall_ns)
            return true;
    }
    for (size_t i = 0; kind == KYMO_LONG_WAITS && i < profile->tasks.count; i++) {
        if (profile->tasks.items[i].max_wake_delay_ns > profile->stall_ns)
            return true;
    }
    return false;
}

static void warn_if_incomplete(const struct profile *profile, const struct recording *recording,
                               enum kymo_holdup_kind kind, struct diagnostics *diagnostics)
{
    const struct holdup_table *noted = &recording->metadata.figures.holdups[kind];
    uint64_t floor_ns = ticks_to_ns(recording, noted->floor_ticks);

    if ((profile->stall_ns != DEFAULT_STALL_NS || profile->is_cut) &&
        profile->stall_ns < floor_ns && (noted->list.count != 0 || may_have_any(profile, kind)))
        warn_user(diagnostics, "%s shorter than %s are not all kept, so there may have been more",
                  kind == KYMO_LONG_PASSES ? "passes" : "wake delays",
                  duration_text(floor_ns).text);
}

void delays_finish(struct profile *profile, const struct recording *recording,
                   struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < profile->long_wakes.list.count; i++) {
        if (profile->long_wakes.list.items[i].is_estimate)
            estimate_fillers(profile, recording, &profile->long_wakes.list.items[i]);
    }
    warn_if_incomplete(profile, recording, KYMO_LONG_PASSES, diagnostics);
    warn_if_incomplete(profile, recording, KYMO_LONG_WAITS, diagnostics);
}

void delays_free(struct delay_tracker *tracker)
{
    for (size_t i = 0; i < tracker->waits.count; i++)
        close_wait(&tracker->waits.items[i], false);
    free(tracker->waits.items);
}
