#include "host/profile/time_bounds.h"

static uint64_t resolve(struct time_bound bound, uint64_t otherwise, struct time_range events)
{
    switch (bound.kind) {
    case BOUND_UPTIME:
        return bound.ns;
    case BOUND_AFTER_FIRST:
        return events.first_ns + earlier_of(bound.ns, UINT64_MAX - events.first_ns);
    case BOUND_BEFORE_LAST:
        return earlier_by(events.last_ns, bound.ns);
    default:
        return otherwise;
    }
}

bool cut_to_bounds(struct session *first, struct time_bound since, struct time_bound until)
{
    if (since.kind == BOUND_NONE && until.kind == BOUND_NONE)
        return true;

    struct time_range events = find_time_range(first);
    struct time_range range = {resolve(since, 0, events), resolve(until, UINT64_MAX, events)};

    if (range.first_ns > range.last_ns)
        return fail_with(first->diagnostics,
                         "--since is %s s here, which is later than --until, %s s",
                         seconds_text(range.first_ns).text, seconds_text(range.last_ns).text);

    /* An uptime that far before the events was most likely meant to count from them. */
    bool cuts_nothing =
        since.kind == BOUND_UPTIME && since.ns != 0 && since.ns < events.first_ns / 2;
    bool misses = range.first_ns > events.last_ns || range.last_ns < events.first_ns;

    if (events.first_ns <= events.last_ns && (misses || cuts_nothing))
        warn_user(first->diagnostics,
                  "%s: the events are from %s s to %s s of uptime; +TIME counts from the first, "
                  "and -TIME from the last",
                  misses ? "no event is in that range" : "--since cuts nothing",
                  seconds_text(events.first_ns).text, seconds_text(events.last_ns).text);
    cut_processes(first, range);
    return true;
}
