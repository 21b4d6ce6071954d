/* Opens a source's processes, and runs their analyses. */
#include "host/profile/session.h"

#include <inttypes.h>
#include <stdlib.h>

/* A clock step gets a warning if both its size and the doubt about its time exceed this. */
#define CLOCK_DOUBT_NS UINT64_C(1000000000)

static void link_profiles(struct session *first)
{
    for (struct session *process = first; process != NULL; process = process->next) {
        process->profile = analysis_profile(process->analysis);
        process->profile->next =
            process->next != NULL ? analysis_profile(process->next->analysis) : NULL;
        process->profile->position = process->position;
        process->profile->is_one_of_several = first->next != NULL;
    }
}

bool open_processes(struct session *first, struct source *source, uint64_t stall_ns)
{
    struct diagnostics *diagnostics = first->diagnostics;
    struct recording_set *set = first->recordings = recording_set_open(source, diagnostics);

    if (set == NULL)
        return false;
    diagnostics->drops_repeats |= set->list.count > 1;
    for (struct session *process = first; process != NULL; process = process->next) {
        process->range = ALL_TIME;
        process->recording = set->list.items[process->position];
        process->analysis = analysis_open(process->recording, stall_ns, diagnostics);
        process->symbols =
            symbols_open(process->recording, process != first ? first->symbols : NULL, diagnostics);
        if (process->position + 1 < set->list.count) {
            process->next = allocate(1, sizeof *process);
            *process->next = (struct session){.name = first->name,
                                              .diagnostics = diagnostics,
                                              .position = process->position + 1,
                                              .recordings = set};
        }
    }
    link_profiles(first);
    return true;
}

void close_processes(struct session *first)
{
    for (struct session *process; (process = first->next) != NULL; free(process)) {
        first->next = process->next;
        symbols_close(process->symbols);
        analysis_close(process->analysis);
    }
    symbols_close(first->symbols);
    if (first->analysis != NULL)
        analysis_close(first->analysis);
    recording_set_close(first->recordings);
    *first = (struct session){.name = first->name, .diagnostics = first->diagnostics};
}

void filter_by_range(struct session *first, struct time_range range)
{
    for (struct session *process = first; process != NULL; process = process->next) {
        uint64_t stall_ns = process->profile->stall_ns;

        analysis_close(process->analysis);
        process->range = range;
        process->analysis =
            analysis_open_range(process->recording, stall_ns, range, NULL, process->diagnostics);
    }
    link_profiles(first);
}

static void warn_of_clock_steps(const clock_list *clocks, struct diagnostics *diagnostics)
{
    if (clocks->count == 0)
        return;

    const struct kymo_clock_note *end = clocks->items + clocks->count;

    for (const struct kymo_clock_note *clock = clocks->items; clock != end; clock++) {
        const struct kymo_clock_note *next = NULL;

        for (const struct kymo_clock_note *other = clocks->items; other != end; other++) {
            if (other->uptime_ns > clock->uptime_ns &&
                (next == NULL || other->uptime_ns < next->uptime_ns))
                next = other;
        }
        if (next == NULL)
            continue;

        uint64_t gap_ns = next->uptime_ns - clock->uptime_ns;

        if (gap_ns > CLOCK_DOUBT_NS &&
            next->unix_ns - clock->unix_ns - gap_ns + CLOCK_DOUBT_NS > 2 * CLOCK_DOUBT_NS)
            warn_user(diagnostics,
                      "the clock was set, or the machine was suspended, between %s s and %s s of "
                      "uptime, so times of day between those may be wrong",
                      seconds_text(clock->uptime_ns).text, seconds_text(next->uptime_ns).text);
    }
}

static bool analyse_each(const struct session *first, event_sink *sink)
{
    /* Warnings are grouped by the address of their format, so remarks get their own. */
    static const char remark[] = "%s";
    struct symbols *symbols = first->symbols;

    for (const struct session *process = first; process != NULL; process = process->next) {
        const struct metadata *metadata = &process->recording->metadata;

        for (size_t i = 0; i < metadata->remarks.count; i++)
            warn_user(first->diagnostics, remark, metadata->remarks.items[i]);
        if (!walk_events(process, sink, NULL))
            return false;
        analysis_finish(process->analysis);
        name_addresses(process);
        warn_of_clock_steps(&process->profile->process.clocks, first->diagnostics);
    }
    symbols_finish(symbols);
    return true;
}

bool analyse_processes(const struct session *first)
{
    return analyse_each(first, NULL);
}

static bool ignore_events(void *context, const struct event *events,
                          const struct attribution *attributions, size_t count)
{
    (void)context, (void)events, (void)attributions, (void)count;
    return true;
}

bool analyse_processes_in_time_order(const struct session *first)
{
    return analyse_each(first, ignore_events);
}

const struct session *session_of(const struct session *first, const struct profile *profile)
{
    while (first->profile != profile)
        first = first->next;
    return first;
}

static uint64_t noted_run_ns(const struct recording *recording)
{
    const struct recorded_figures *figures = &recording->metadata.figures;
    uint64_t ticks = 0;

    for (size_t i = 0; i < figures->executors.count; i++) {
        const struct kymo_executor_totals_note *totals = &figures->executors.items[i];

        ticks += totals->run_ticks + (totals->phase == KYMO_PHASE_RUNNING ? totals->open_ticks : 0);
    }
    return ticks_to_ns(recording, ticks);
}

struct session *pick_one_process(struct session *first)
{
    struct session *busiest = first;

    for (struct session *process = first->next; process != NULL; process = process->next) {
        if (noted_run_ns(process->recording) > noted_run_ns(busiest->recording))
            busiest = process;
    }
    if (first->next != NULL)
        warn_user(first->diagnostics,
                  "this is only pid %" PRIu64 ", the busiest of %zu processes; kymo report has all",
                  busiest->recording->metadata.process.pid, process_count(first));
    return busiest;
}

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
    /* With a range the events in it are counted, so none may be skipped. */
    enum replay_order order = sink != NULL                    ? IN_TIME_ORDER
                              : session->profile->is_filtered ? IN_CAUSAL_ORDER
                                                              : FOR_FIGURES_ONLY;

    return replay_events(session->recording, order, take_batch, &walk, session->diagnostics);
}

bool walk_slices(const struct session *process, struct slice_sink sink, event_sink *take_events)
{
    /* The first analysis has given every warning. */
    struct diagnostics ignored = {0};
    struct walk walk = {
        .analysis = analysis_open_range(process->recording, process->profile->stall_ns,
                                        process->range, &sink, &ignored),
        .sink = take_events,
        .context = sink.context,
    };
    bool done = replay_events(process->recording, IN_TIME_ORDER, take_batch, &walk, &ignored);

    if (done)
        analysis_finish(walk.analysis);
    if (ignored.error != NULL)
        fail_with(process->diagnostics, "%s", ignored.error);
    analysis_close(walk.analysis);
    diagnostics_free(&ignored);
    return done;
}

const char *thread_name(const struct session *session, uint32_t thread)
{
    const struct thread_listing *listing = find_listing(session->recording, thread);

    return listing != NULL ? listing->name : NULL;
}

bool take_snapshot(struct snapshot *snapshot, const struct watch *watch, uint64_t stall_ns,
                   struct diagnostics *diagnostics)
{
    struct note_list stalls = {0};

    if (watch->has_entry)
        read_run_entry(watch->entry, &(struct run_entry){0}, &stalls);
    return analyse_snapshot(snapshot, watch_snapshot(watch, true, &stalls, diagnostics), stall_ns,
                            diagnostics);
}

bool analyse_snapshot(struct snapshot *snapshot, struct blob stream, uint64_t stall_ns,
                      struct diagnostics *diagnostics)
{
    struct source source = {.stream = stream};

    *snapshot = (struct snapshot){recording_open(&source, diagnostics), NULL, NULL};
    if (snapshot->recording == NULL)
        return false;
    snapshot->analysis = analysis_open(snapshot->recording, stall_ns, diagnostics);
    analysis_finish(snapshot->analysis);
    snapshot->profile = analysis_profile(snapshot->analysis);
    return true;
}

void snapshot_free(struct snapshot *snapshot)
{
    if (snapshot->analysis != NULL)
        analysis_close(snapshot->analysis);
    recording_close(snapshot->recording);
    *snapshot = (struct snapshot){0};
}
