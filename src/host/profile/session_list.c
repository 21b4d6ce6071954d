/* The chain of sessions, one for each process of a recording. */
#include "host/profile/session.h"

#include <inttypes.h>
#include <stdlib.h>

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
        process->symbols = process == first
                               ? symbols_open(process->recording, diagnostics)
                               : symbols_open_beside(first->symbols, process->recording);
        if (process->position + 1 < set->list.count) {
            process->next = allocate(1, sizeof *process);
            *process->next = (struct session){.name = first->name,
                                              .diagnostics = diagnostics,
                                              .position = process->position + 1,
                                              .recordings = set};
        }
    }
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

void cut_processes(struct session *first, struct time_range range)
{
    for (struct session *process = first; process != NULL; process = process->next) {
        uint64_t stall_ns = analysis_profile(process->analysis)->stall_ns;

        analysis_close(process->analysis);
        process->range = range;
        process->analysis =
            analysis_open_range(process->recording, stall_ns, range, NULL, process->diagnostics);
    }
}

static bool analyse_each(const struct session *first, event_sink *sink)
{
    /* A format of their own, so that they are counted as a kind of their own. */
    static const char remark[] = "%s";

    for (const struct session *process = first; process != NULL; process = process->next) {
        const struct noted_launch *launch = &process->recording->metadata.launch;

        for (size_t i = 0; i < launch->remarks.count; i++)
            warn_user(first->diagnostics, remark, launch->remarks.items[i]);
        if (!walk_events(process, sink, NULL))
            return false;
        analysis_finish(process->analysis);
    }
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

const struct session *main_process(const struct session *first)
{
    const struct session *found = first;

    for (const struct session *process = first; process != NULL; process = process->next) {
        const struct metadata *metadata = &process->recording->metadata;
        const struct metadata *before = &found->recording->metadata;

        if (metadata->launch.exit.was_launched ||
            (metadata->pid == before->pid && before->ending == KYMO_ENDING_REPLACED))
            found = process;
    }
    return found;
}

static uint64_t noted_run_ns(const struct recording *recording)
{
    const struct noted_figures *figures = &recording->metadata.figures;
    uint64_t ticks = 0;

    for (size_t i = 0; i < figures->executors.count; i++) {
        const struct executor_totals *totals = &figures->executors.items[i];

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
                  busiest->recording->metadata.pid, process_count(first));
    return busiest;
}
