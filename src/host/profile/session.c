#include "host/profile/session.h"

struct walk {
    struct analysis *analysis;
    event_sink *sink;
    void *context;
    struct attribution attributions[BATCH_EVENTS];
};

static bool take_batch(void *context, const struct event *events, size_t count)
{
    struct walk *walk = context;

    analysis_feed(walk->analysis, events, count, walk->sink != NULL ? walk->attributions : NULL);
    return walk->sink == NULL || walk->sink(walk->context, events, walk->attributions, count);
}

bool walk_events(const struct session *session, event_sink *sink, void *context)
{
    struct walk walk = {.analysis = session->analysis, .sink = sink, .context = context};
    /* A cut counts its events, so it needs them all. */
    enum replay_order order = sink != NULL                                  ? IN_TIME_ORDER
                              : analysis_profile(session->analysis)->is_cut ? IN_CAUSAL_ORDER
                                                                            : FOR_FIGURES_ONLY;

    return replay_events(session->recording, order, take_batch, &walk, session->diagnostics);
}

bool walk_slices(const struct session *process, struct slice_sink sink, event_sink *take_events)
{
    /* The first analysis has given every warning. */
    struct diagnostics unheard = {0};
    struct walk walk = {
        .analysis =
            analysis_open_range(process->recording, analysis_profile(process->analysis)->stall_ns,
                                process->range, &sink, &unheard),
        .sink = take_events,
        .context = sink.context,
    };
    bool done = replay_events(process->recording, IN_TIME_ORDER, take_batch, &walk, &unheard);

    if (done)
        analysis_finish(walk.analysis);
    if (unheard.error != NULL)
        fail_with(process->diagnostics, "%s", unheard.error);
    analysis_close(walk.analysis);
    diagnostics_free(&unheard);
    return done;
}

static bool take_times(void *context, const struct event *events, size_t count)
{
    struct time_range *range = context;

    for (size_t i = 0; i < count && events[i].ns < range->first_ns; i++) {
        if (events[i].number != EVENT_IMPLIED)
            range->first_ns = events[i].ns;
    }
    if (events[count - 1].ns > range->last_ns)
        range->last_ns = events[count - 1].ns;
    return true;
}

struct time_range find_time_range(const struct session *session)
{
    struct time_range range = NO_TIME;
    /* The walk that follows says it all again. */
    struct diagnostics unheard = {0};

    for (; session != NULL; session = session->next)
        replay_events(session->recording, IN_TIME_ORDER, take_times, &range, &unheard);
    diagnostics_free(&unheard);
    return range;
}

const char *thread_name(const struct session *session, uint32_t thread)
{
    const struct thread_listing *listing = find_listing(session->recording, thread);

    return listing != NULL ? listing->name : NULL;
}
