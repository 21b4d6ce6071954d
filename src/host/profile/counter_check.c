/*
 * A counter that goes back shows in the anchors, where timestamps.c finds it. Two other faults
 * leave a stream that agrees with itself: a counter that stands still, and SysTick read as 24 bits
 * while its reload value is smaller. That counter keeps to the last ticks of each lap, and leaps
 * over the rest.
 */
#include "host/profile/counter_check.h"

#include "host/util/time_range.h"

#include <inttypes.h>

#define LAP (UINT32_C(1) << 24)

/* No core records an event in less time. */
#define EVENT_NS_MIN 5u

/* A core gives one reading of the counter to fewer events than this, even with a mark. */
#define EVENTS_AT_ONCE 16u

/* The count at a moment, less two ticks, so that rounding never carries it into the next lap. */
static uint64_t ticks_at(const struct recording *recording, uint64_t ns)
{
    return earlier_by((uint64_t)((__uint128_t)ns * recording->frequency / 1000000000u), 2);
}

static uint32_t depth_of(uint64_t ticks)
{
    return LAP - (uint32_t)(ticks % LAP);
}

static void begin_lap(struct counter_check *check, uint64_t lap, uint32_t depth)
{
    struct lap_streak *streak = &check->streak;

    if (depth > LAP / 3 || lap != check->lap + 1)
        *streak = (struct lap_streak){0};
    if (depth <= LAP / 3) {
        streak->no_later += streak->laps != 0 && depth >= streak->last_depth;
        streak->no_earlier += streak->laps != 0 && depth <= streak->last_depth;
        streak->laps++;
        streak->last_depth = depth;
        streak->depth = depth > streak->depth ? depth : streak->depth;
    }
    if (check->laps++ == 0)
        check->first_lap = lap;
    check->lap = lap;
    check->depth = depth > check->depth ? depth : check->depth;
}

void counter_check_feed(struct counter_check *check, const struct recording *recording,
                        const struct event *events, size_t count)
{
    for (const struct event *event = events; event != events + count; event++) {
        /* The anchor that begins a silence has a time that the counter never had. */
        if (event->number == EVENT_IMPLIED || event->role == ROLE_UPTIME_LOW ||
            event->role == ROLE_UPTIME_HIGH)
            continue;
        check->events_at_last = event->ns == check->last_ns ? check->events_at_last + 1 : 1;
        check->last_ns = event->ns;

        uint64_t ticks = ticks_at(recording, event->ns);

        if (check->laps == 0 || ticks / LAP > check->lap)
            begin_lap(check, ticks / LAP, depth_of(ticks));
    }
}

static bool stands_still(const struct counter_check *check, const struct recording *recording)
{
    const struct metadata *metadata = &recording->metadata;
    uint64_t events = check->events_at_last;
    uint64_t least = (uint64_t)EVENTS_AT_ONCE * recording->processor_count;

    /* If it has never moved, all that was recorded is from one instant. */
    if (metadata->process.has_totals &&
        later_of(metadata->process.end_ns, check->last_ns) <= metadata->process.start_ns) {
        uint64_t runs = 0;

        for (size_t i = 0; i < metadata->figures.executors.count; i++)
            runs += metadata->figures.executors.items[i].runs;
        events = later_of(recording->events + recording->lost, runs);
        least = runs != 0 ? 0 : least;
    }
    return events > least && events > ticks_to_ns(recording, 1) / EVENT_NS_MIN;
}

/* Whether a sound counter would hardly ever be this near the end of so many laps. */
static bool is_beyond_chance(uint64_t depth, uint64_t laps)
{
    double chance = 1;

    for (uint64_t i = 0; i < laps && i < 256; i++)
        chance *= (double)depth / LAP;
    /* Events at the very end of each lap may come from a slow counter's overflow interrupt. */
    return laps >= 3 && depth > 16 && chance < 1e-5;
}

/*
 * Whether the events and both ends of the longest runs, which outlast the ring, are all near the
 * end of a lap. The start must be too, unless a run is long enough to have a leap in it.
 */
static bool always_leaps(const struct counter_check *check, const struct recording *recording)
{
    const struct holdup_table *runs = &recording->metadata.figures.holdups[KYMO_LONG_RUNS];
    uint64_t start = ticks_at(recording, recording->metadata.process.start_ns);
    uint64_t first_lap = check->laps != 0 ? check->first_lap : UINT64_MAX;
    uint64_t depth = check->depth;
    uint64_t longest = 0;
    struct id_map earlier_laps = {0};

    for (size_t i = 0; i < 2 * runs->list.count; i++) {
        const struct holdup *run = &runs->list.items[i / 2];
        uint64_t edge = earlier_by(ticks_at(recording, run->end_ns),
                                   i % 2 * (run->ticks + run->preempted_ticks));

        depth = later_of(depth, depth_of(edge));
        longest = later_of(longest, run->ticks);
        if (edge / LAP < first_lap)
            id_map_put(&earlier_laps, edge / LAP, 0);
    }

    bool has_leap =
        longest >= LAP - depth && is_beyond_chance(depth, check->laps + earlier_laps.count);

    if (start / LAP < first_lap)
        id_map_put(&earlier_laps, start / LAP, 0);

    uint64_t laps = check->laps + earlier_laps.count;

    id_map_free(&earlier_laps);
    return has_leap || is_beyond_chance(later_of(depth, depth_of(start)), laps);
}

/*
 * The same for a reload value that was set after the start. Sound firmware may wake about once a
 * lap, as at 10 Hz on 168 MHz, but its depth then drifts one way.
 */
static bool has_begun_to_leap(const struct lap_streak *streak)
{
    return streak->no_later >= 2 && streak->no_earlier >= 2 &&
           is_beyond_chance(streak->depth, streak->laps);
}

void counter_check_warn(const struct counter_check *check, const struct recording *recording,
                        struct diagnostics *diagnostics)
{
    bool has_systick =
        recording->architecture != NULL && strcmp(recording->architecture, "cortex-m") == 0;

    if (stands_still(check, recording))
        warn_damage(
            diagnostics,
            "the times cannot be true: the counter stands still at %s s. Start the timer "
            "that kymo_config.h names, and keep its clock on",
            seconds_text(later_of(check->last_ns, recording->metadata.process.start_ns)).text);
    else if (has_systick && (always_leaps(check, recording) || has_begun_to_leap(&check->streak)))
        warn_damage(diagnostics,
                    "the times cannot be true: the counter leaps over most of its 24 bits, as "
                    "SysTick does once its reload value is below 0xffffff. In kymo_config.h, "
                    "replace KYMO_COUNTER and its width and rate with #define KYMO_SYSTICK_HZ "
                    "%" PRIu32,
                    recording->frequency);
}
