#include "host/decode/live_merge.h"

#include <stdlib.h>

/* Past this many that wait for their turn, a silent processor is not waited for. */
#define EVENTS_HELD_MAX (1u << 20)

static uint64_t later(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

void live_merge_init(struct live_merge *merge, const struct recording *recording)
{
    *merge = (struct live_merge){
        .recording = recording,
        .lanes = allocate(recording->processor_count, sizeof *merge->lanes),
        .progress.processor_ns = allocate(recording->processor_count, sizeof(uint64_t)),
    };
}

/* Whether its times are uptime, and so can be compared with those of others. */
static bool shares_timeline(const struct live_lane *live)
{
    return live->lane != NULL && live->lane->dating.has_seen_anchor &&
           live->lane->dating.shift_ns == 0;
}

static uint64_t newest_ns(const struct live_merge *merge)
{
    const struct recorded_figures *figures = &merge->recording->metadata.figures;
    uint64_t ns = 0;

    for (uint32_t i = 0; i < merge->recording->processor_count; i++)
        ns = later(ns, merge->lanes[i].lane != NULL ? merge->lanes[i].lane->last_ns : 0);
    for (size_t i = 0; i < figures->open_runs.count; i++)
        ns = later(ns, figures->open_runs.items[i].end_ns);
    return ns;
}

/* The time that every processor has passed. */
static uint64_t common_ns(const struct live_merge *merge)
{
    uint64_t ns = UINT64_MAX;

    for (uint32_t i = 0; i < merge->recording->processor_count; i++) {
        uint64_t own = merge->lanes[i].lane != NULL ? merge->lanes[i].lane->last_ns : 0;

        ns = own < ns ? own : ns;
    }
    return ns;
}

static void move_watermark(struct live_merge *merge, uint64_t wall_ns, bool is_urgent)
{
    struct progress *progress = &merge->progress;
    uint64_t newest = newest_ns(merge);
    size_t count = merge->sightings.count;
    size_t oldest = 0;

    if (count == 0 || newest > merge->sightings.items[count - 1].stream_ns)
        *LIST_ADD(merge->sightings) = (struct sighting){wall_ns, newest};

    struct sighting *sightings = merge->sightings.items;

    while (oldest + 1 < merge->sightings.count &&
           sightings[oldest + 1].wall_ns + LIVE_LAG_NS <= wall_ns)
        oldest++;
    merge->sightings.count -= oldest;
    memmove(sightings, sightings + oldest, merge->sightings.count * sizeof *sightings);

    bool is_ripe = sightings->wall_ns + LIVE_LAG_NS <= wall_ns;

    progress->known_ns = later(later(progress->known_ns, is_urgent ? newest : common_ns(merge)),
                               is_ripe ? sightings->stream_ns : 0);
    progress->quiet_ns = progress->known_ns;
    /* An idle RTEMS still sends anchors, but an idle kymo program sends nothing. */
    if (merge->recording->is_kymo && is_ripe && sightings->stream_ns != 0) {
        uint64_t ns = sightings->stream_ns + (wall_ns - LIVE_LAG_NS - sightings->wall_ns);

        if (merge->sightings.count > 1 && sightings[1].stream_ns < ns)
            ns = sightings[1].stream_ns;
        progress->quiet_ns = later(progress->quiet_ns, ns);
    }
}

static uint64_t next_ns(const struct live_lane *live)
{
    return live->events.items[live->taken].ns;
}

/* Takes the earliest lane's events up to the next of any other. False if there are none left. */
static bool take_run(struct live_merge *merge, struct live_lane **lanes, size_t *count)
{
    uint64_t until_ns = merge->progress.known_ns;
    size_t first = 0;

    if (*count == 0)
        return false;
    for (size_t i = 1; i < *count; i++) {
        size_t second = next_ns(lanes[i]) < next_ns(lanes[first]) ? first : i;

        first = second == i ? first : i;
        until_ns = next_ns(lanes[second]) < until_ns ? next_ns(lanes[second]) : until_ns;
    }

    struct live_lane *live = lanes[first];

    if (next_ns(live) > until_ns)
        return false;
    while (live->taken < live->events.count && next_ns(live) <= until_ns) {
        struct event *event = LIST_ADD(merge->events);

        *event = live->events.items[live->taken++];
        /* kymo's executors move between rings, and one that was late must not turn time back. */
        if (merge->recording->is_kymo)
            merge->last_ns = event->ns = later(event->ns, merge->last_ns);
    }
    if (live->taken == live->events.count)
        lanes[first] = lanes[--*count];
    return true;
}

void live_merge_advance(struct live_merge *merge, uint64_t wall_ns, bool is_urgent)
{
    uint32_t processors = merge->recording->processor_count;
    struct live_lane **lanes = allocate(processors, sizeof *lanes);
    size_t count = 0;
    size_t held = 0;
    bool is_one_timeline = true;

    for (uint32_t i = 0; i < processors; i++) {
        struct live_lane *live = &merge->lanes[i];

        held += live->events.count;
        is_one_timeline &= live->lane == NULL || shares_timeline(live);
        if (live->events.count != 0)
            lanes[count++] = live;
    }
    move_watermark(merge, wall_ns, is_urgent || held > EVENTS_HELD_MAX);
    merge->events.count = 0;
    while (take_run(merge, lanes, &count))
        continue;
    free(lanes);
    for (uint32_t i = 0; i < processors; i++) {
        struct live_lane *live = &merge->lanes[i];
        uint64_t *ns = &merge->progress.processor_ns[i];
        bool is_silent = live->waiting.count == 0 && wall_ns - live->heard_ns >= LIVE_LAG_NS;

        *ns = merge->progress.known_ns;
        if (live->lane != NULL && !(is_silent && is_one_timeline) && live->lane->last_ns < *ns)
            *ns = live->lane->last_ns;
        if (live->taken == 0)
            continue;
        live->events.count -= live->taken;
        memmove(live->events.items, live->events.items + live->taken,
                live->events.count * sizeof *live->events.items);
        live->taken = 0;
    }
}

void live_merge_free(struct live_merge *merge)
{
    for (uint32_t i = 0; merge->lanes != NULL && i < merge->recording->processor_count; i++)
        live_lane_free(&merge->lanes[i]);
    free(merge->lanes);
    free(merge->sightings.items);
    free(merge->progress.processor_ns);
    free(merge->events.items);
}
