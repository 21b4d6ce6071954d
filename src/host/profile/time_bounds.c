/* Converts --since and --until to a range of uptime. */
#include "host/profile/session.h"

#include <time.h>

#define SECOND_NS UINT64_C(1000000000)

static bool take_times(void *context, const struct event *events, size_t count)
{
    struct time_range *range = context;

    for (size_t i = 0; i < count && events[i].ns < range->first_ns; i++) {
        if (events[i].number != EVENT_IMPLIED)
            range->first_ns = events[i].ns;
    }
    range->last_ns = later_of(range->last_ns, events[count - 1].ns);
    return true;
}

static struct time_range range_of_events(const struct session *session)
{
    struct time_range range = NO_TIME;
    /* The walk that follows gives the same warnings. */
    struct diagnostics ignored = {0};

    for (; session != NULL; session = session->next)
        replay_events(session->recording, IN_TIME_ORDER, take_times, &range, &ignored);
    diagnostics_free(&ignored);
    return range;
}

/* Returns the date at local time `day_ns`, on the day that is `days` after `unix_ns`. */
static uint64_t on_day(uint64_t unix_ns, int days, uint64_t day_ns)
{
    struct tm parts = {0};

    localtime_r(&(time_t){(time_t)(unix_ns / SECOND_NS)}, &parts);
    parts.tm_mday += days;
    parts.tm_hour = (int)(day_ns / SECOND_NS / 3600);
    parts.tm_min = (int)(day_ns / SECOND_NS / 60 % 60);
    parts.tm_sec = (int)(day_ns / SECOND_NS % 60);
    parts.tm_isdst = -1;

    time_t seconds = mktime(&parts);

    return seconds > 0 ? (uint64_t)seconds * SECOND_NS + day_ns % SECOND_NS : 0;
}

/* Returns the last date in `dates` that has this time of day, or else the nearest. */
static uint64_t date_of(uint64_t day_ns, struct time_range dates)
{
    uint64_t found_ns = 0;
    uint64_t least_ns = UINT64_MAX;

    for (int days = 1; days >= -1; days--) {
        uint64_t ns = on_day(dates.last_ns, days, day_ns);
        uint64_t distance_ns = earlier_by(dates.first_ns, ns) + earlier_by(ns, dates.last_ns);

        if (distance_ns < least_ns) {
            least_ns = distance_ns;
            found_ns = ns;
        }
    }
    return found_ns;
}

static bool needs_clock(struct time_bound bound)
{
    return bound.kind == BOUND_DATE || bound.kind == BOUND_TIME_OF_DAY;
}

/* Turns each time of day into a date. --until takes the first such date after --since. */
static void choose_days(struct time_bound *since, struct time_bound *until, struct time_range dates)
{
    if (since->kind == BOUND_TIME_OF_DAY)
        *since = (struct time_bound){BOUND_DATE, date_of(since->ns, dates)};
    if (until->kind != BOUND_TIME_OF_DAY)
        return;

    uint64_t ns = since->kind != BOUND_DATE
                      ? date_of(until->ns, dates)
                      : on_day(since->ns, on_day(since->ns, 0, until->ns) < since->ns, until->ns);

    *until = (struct time_bound){BOUND_DATE, ns};
}

static uint64_t resolve(struct time_bound bound, uint64_t otherwise, struct time_range events,
                        const clock_list *clocks)
{
    switch (bound.kind) {
    case BOUND_UPTIME:
        return bound.ns;
    case BOUND_AFTER_FIRST:
        return events.first_ns + earlier_of(bound.ns, UINT64_MAX - events.first_ns);
    case BOUND_BEFORE_LAST:
        return earlier_by(events.last_ns, bound.ns);
    case BOUND_DATE:
        return uptime_at(clocks, bound.ns);
    default:
        return otherwise;
    }
}

bool filter_by_bounds(struct session *first, struct time_bound since, struct time_bound until)
{
    if (since.kind == BOUND_NONE && until.kind == BOUND_NONE)
        return true;

    const clock_list *clocks = &first->profile->process.clocks;
    bool has_dates = needs_clock(since) || needs_clock(until);
    struct time_range events = range_of_events(first);
    struct time_range life = events;

    if (has_dates && clocks->count == 0)
        return fail_with(first->diagnostics,
                         "it does not have the time of day, so --since and --until need an uptime, "
                         "+TIME or -TIME");
    for (const struct profile *profile = first->profile; profile != NULL; profile = profile->next)
        widen_range(&life, profile->process.start_ns, profile->process.end_ns);

    struct time_range dates = {time_of_day(clocks, life.first_ns),
                               time_of_day(clocks, life.last_ns)};

    choose_days(&since, &until, dates);

    struct time_range range = {resolve(since, 0, events, clocks),
                               resolve(until, UINT64_MAX, events, clocks)};

    if (range.first_ns > range.last_ns)
        return fail_with(first->diagnostics,
                         "--since is %s s here, which is later than --until, %s s",
                         seconds_text(range.first_ns).text, seconds_text(range.last_ns).text);

    /* An uptime that far before the events was most likely meant to count from them. */
    bool cuts_nothing =
        since.kind == BOUND_UPTIME && since.ns != 0 && since.ns < events.first_ns / 2;
    bool misses = range.first_ns > events.last_ns || range.last_ns < events.first_ns;

    if (has_dates && (range.first_ns > life.last_ns || range.last_ns < life.first_ns))
        warn_user(first->diagnostics, "nothing is in that range: the recording is from %s to %s",
                  local_time_text(dates.first_ns).text, local_time_text(dates.last_ns).text);
    else if (!has_dates && events.first_ns <= events.last_ns && (misses || cuts_nothing))
        warn_user(first->diagnostics,
                  "%s: the events are from %s s to %s s of uptime; +TIME counts from the first, "
                  "and -TIME from the last",
                  misses ? "no event is in that range" : "--since cuts nothing",
                  seconds_text(events.first_ns).text, seconds_text(events.last_ns).text);
    filter_by_range(first, range);
    return true;
}
