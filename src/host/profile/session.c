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
    enum replay_order order = sink != NULL               ? IN_TIME_ORDER
                              : session->profile->is_cut ? IN_CAUSAL_ORDER
                                                         : FOR_FIGURES_ONLY;

    return replay_events(session->recording, order, take_batch, &walk, session->diagnostics);
}

bool walk_slices(const struct session *process, struct slice_sink sink, event_sink *take_events)
{
    /* The first analysis has given every warning. */
    struct diagnostics unheard = {0};
    struct walk walk = {
        .analysis = analysis_open_range(process->recording, process->profile->stall_ns,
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

const char *thread_name(const struct session *session, uint32_t thread)
{
    const struct thread_listing *listing = find_listing(session->recording, thread);

    return listing != NULL ? listing->name : NULL;
}
