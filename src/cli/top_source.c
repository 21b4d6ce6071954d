#include "cli/top_source.h"

#include "cli/top_screen.h"
#include "host/profile/session.h"

#include <poll.h>

static void add_own_samples(const struct top_source *source, struct profile *profile)
{
    stall_list sampled = {0};

    if (source->watcher == NULL)
        return;
    watcher_copy_recent(source->watcher, &sampled);
    add_samples(profile, &sampled);
    stall_list_free(&sampled);
}

static void refresh_region(struct top_source *source)
{
    struct top_figures next = {0};
    struct snapshot snapshot;

    if (take_snapshot(&snapshot, &source->watch, source->stall_ns, &next.diagnostics)) {
        const struct process *process = &snapshot.profile->process;
        bool is_live = is_live_ending(process->ending);

        /* A dead program's totals end at its last event. Keep later figures that show a hang. */
        if (is_live || process->end_ns >= source->figures.now_ns) {
            top_figures_free(&source->figures);
            profile_copy(&next.profile, snapshot.profile);
            describe_figures(&next, source->session->name, 0);
            next.now_ns = process->end_ns;
            next.is_recent = window_apply(&source->window, &next.profile, next.now_ns);
            source->figures = next;
            next = (struct top_figures){0};
        }
        if (!is_live && source->watcher != NULL)
            watcher_stop(source->watcher, true);
        add_own_samples(source, &source->figures.profile);
        source->figures.is_final = !is_live;
        source->figures.profile.process.ending = process->ending;
        set_top_state(&source->figures, ending_word(process->ending));
    } else {
        diagnostics_take(source->session->diagnostics, &next.diagnostics);
    }
    snapshot_free(&snapshot);
    top_figures_free(&next);
}

static void refresh_target(struct top_source *source)
{
    struct top_figures next = {0};
    struct snapshot snapshot = {0};
    struct blob stream = read_gdb_source(source->gdb_name, source->layout, &next.diagnostics);

    if (next.diagnostics.error != NULL)
        blob_close(&stream);
    if (next.diagnostics.error == NULL &&
        analyse_snapshot(&snapshot, stream, source->stall_ns, &next.diagnostics)) {
        profile_copy(&next.profile, snapshot.profile);
        describe_figures(&next, source->session->name, 0);
        next.now_ns = snapshot.profile->process.end_ns;
        /* After a reset the totals begin again. */
        if (next.now_ns < source->figures.now_ns) {
            window_free(&source->window);
            source->window = (struct window){0};
        }
        next.is_recent = window_apply(&source->window, &next.profile, next.now_ns);
        set_top_state(&next, "connected");
        top_figures_free(&source->figures);
        source->figures = next;
    } else {
        /* Ctrl-C during a copy is no error. */
        if (!screen_is_done())
            diagnostics_take(source->session->diagnostics, &next.diagnostics);
        top_figures_free(&next);
    }
    snapshot_free(&snapshot);
}

void top_source_refresh(struct top_source *source)
{
    if (source->figures.is_final)
        return;
    if (source->stream != NULL)
        refresh_connection(source);
    else if (source->gdb_name != NULL)
        refresh_target(source);
    else
        refresh_region(source);
}

void top_source_wait(struct top_source *source, int other)
{
    struct pollfd waits[] = {{source->connection, POLLIN, 0}, {other, POLLIN, 0}};
    uint64_t wait_ns = source->watcher != NULL && !source->figures.is_final
                           ? watcher_look(source->watcher)
                           : STEP_NS;
    struct timespec wait = {0, (long)(wait_ns < STEP_NS ? wait_ns : STEP_NS)};

    bool has_bytes = ppoll(waits, COUNT_OF(waits), &wait, NULL) > 0 && waits[0].revents != 0;

    serve_connection(source, has_bytes);
}

static bool keep_time(void *context, const struct event *events, size_t count)
{
    struct top_source *source = context;

    analysis_feed(source->session->analysis, events, count, NULL);
    if (events[count - 1].ns > source->figures.now_ns)
        source->figures.now_ns = events[count - 1].ns;
    return true;
}

static void read_whole(struct top_source *source, const struct options *options)
{
    struct session *session = source->session;
    struct top_figures *figures = &source->figures;

    if (!open_session(session, options))
        return;
    source->session = session = pick_one_process(session);
    if (!replay_events(session->recording, FOR_FIGURES_ONLY, keep_time, source,
                       session->diagnostics))
        return;
    analysis_finish(session->analysis);
    profile_copy(&figures->profile, session->profile);
    /* Totals include what the rings have lost. */
    describe_figures(figures, session->name,
                     session->profile->process.has_totals ? 0 : session->profile->target.lost);
    if (session->profile->process.has_totals)
        figures->now_ns = session->profile->process.end_ns;
    figures->is_final = true;
    set_top_state(figures, "recorded");
}

bool top_source_open(struct top_source *source, struct session *session,
                     const struct options *options)
{
    struct connection connection;

    *source =
        (struct top_source){.session = session, .stall_ns = options->stall_ns, .connection = -1};

    enum source_kind kind =
        source_attach(options->source, &source->watch, &connection, session->diagnostics);

    if (kind == SOURCE_GDB) {
        source->gdb_name = options->source;
        source->layout = find_firmware_layout(options);
    }
    if (kind == SOURCE_CONNECTION)
        open_connection(source, connection.descriptor, connection.sender);
    else if (kind == SOURCE_FILE)
        read_whole(source, options);
    if (session->diagnostics->error == NULL)
        top_source_refresh(source);
    if (session->diagnostics->error == NULL && source->watch.path != NULL &&
        !source->figures.is_final) {
        source->sampler = sampler_open(options->stall_ns, options->source_choice.no_stop);
        source->watcher =
            watcher_open(source->sampler, &source->watch, (struct watcher_options){0});
    }
    return session->diagnostics->error == NULL;
}

void top_source_close(struct top_source *source)
{
    diagnostics_take(source->session->diagnostics, &source->figures.diagnostics);
    top_figures_free(&source->figures);
    watcher_close(source->watcher);
    sampler_close(source->sampler);
    watch_close(&source->watch);
    close_connection(source);
    window_free(&source->window);
}
