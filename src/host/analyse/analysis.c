#include "host/analyse/launch.h"
#include "host/analyse/tracker.h"
#include "host/analyse/watched_stalls.h"

#include <stdlib.h>

/* The other processors record this source as they shut down. */
#define FATAL_SOURCE_SMP 10u

struct analysis *analysis_open(const struct recording *recording, uint64_t stall_ns,
                               struct diagnostics *diagnostics)
{
    return analysis_open_range(recording, stall_ns, ALL_TIME, NULL, diagnostics);
}

struct analysis *analysis_open_range(const struct recording *recording, uint64_t stall_ns,
                                     struct time_range range, const struct slice_sink *sink,
                                     struct diagnostics *diagnostics)
{
    struct analysis *analysis = allocate(1, sizeof *analysis);

    analysis->recording = recording;
    analysis->diagnostics = diagnostics;
    analysis->findings.stall_ns = stall_ns;
    cut_begin(&analysis->findings, &recording->notes, range);
    analysis->timeline = sink != NULL ? timeline_open(*sink, analysis->findings.range) : NULL;
    analysis->gap_start_ns = recording->notes.start_ns;
    analysis->findings.seen = NO_TIME;
    analysis->profile.timeline = analysis->timeline;
    analysis->profile.findings = &analysis->findings;
    analysis->profile.notes = &recording->notes;
    analysis->processors = allocate(recording->processor_count, sizeof *analysis->processors);
    for (uint32_t i = 0; i < recording->processor_count; i++) {
        analysis->processors[i].is_blind = recording->processors[i].begins_with_gap;
        analysis->blind_processors += recording->processors[i].begins_with_gap;
    }
    if (recording->is_kymo)
        analysis->runs = runs_open(analysis);
    else
        analysis->switches = switches_open(analysis);
    return analysis;
}

void analysis_feed(struct analysis *analysis, const struct event *events, size_t count,
                   struct attribution *attributions)
{
    struct findings *findings = &analysis->findings;

    for (size_t i = 0; findings->is_cut && i < count; i++)
        findings->events_in_range +=
            events[i].number != EVENT_IMPLIED && is_in_range(findings->range, events[i].ns);
    if (analysis->runs != NULL)
        runs_feed(analysis->runs, events, count, attributions);
    else
        switches_feed(analysis->switches, events, count, attributions);
}

const struct findings *analysis_findings(const struct analysis *analysis)
{
    return &analysis->findings;
}

bool track_fatal(struct fatal *fatal, const struct event *event, uint32_t task)
{
    if (event->role == ROLE_FATAL_CODE) {
        if (fatal->happened && !fatal->has_code && fatal->processor == event->processor) {
            fatal->has_code = true;
            fatal->code = event->data;
        }
        return false;
    }
    if (fatal->happened && (fatal->source != FATAL_SOURCE_SMP || event->data == FATAL_SOURCE_SMP))
        return false;
    free(fatal->stack.items);
    *fatal = (struct fatal){
        .happened = true,
        .source = event->data,
        .ns = event->ns,
        .processor = event->processor,
        .task = task,
    };
    return true;
}

/* Processors with no uptime count from zero, so they share no timeline with those that have one. */
static void measure_duration(struct analysis *analysis)
{
    struct findings *findings = &analysis->findings;
    struct time_range dated = NO_TIME;
    uint64_t longest = 0;

    for (uint32_t i = 0; i < analysis->recording->processor_count; i++) {
        const struct span_extent *processor = &analysis->processors[i];

        longest = later_of(longest,
                           overlap_with(findings->range, processor->first_ns, processor->last_ns));
        if (analysis->recording->processors[i].has_uptime)
            widen_range(&dated, processor->first_ns, processor->last_ns);
    }
    findings->first_ns = later_of(dated.first_ns, findings->range.first_ns);
    findings->last_ns = earlier_of(dated.last_ns, findings->range.last_ns);
    findings->duration_ns = later_of(earlier_by(findings->last_ns, findings->first_ns), longest);
}

void analysis_peek(const struct analysis *analysis, const struct progress *progress,
                   struct findings *findings, struct diagnostics *diagnostics)
{
    findings_copy(findings, &analysis->findings);
    if (analysis->runs != NULL)
        runs_peek(analysis->runs, progress, findings, diagnostics);
    else
        switches_peek(analysis->switches, progress, findings, diagnostics);
    findings_sort(findings);
}

static void close_trackers(struct analysis *analysis)
{
    if (analysis->runs != NULL)
        runs_close(analysis->runs);
    if (analysis->switches != NULL)
        switches_close(analysis->switches);
    analysis->runs = NULL;
    analysis->switches = NULL;
    id_map_free(&analysis->profile.function_by_key);
}

void analysis_finish(struct analysis *analysis)
{
    finish_gaps(analysis);
    if (analysis->runs != NULL)
        runs_finish(analysis->runs);
    else
        switches_finish(analysis->switches);
    /* An output may need the room for a second analysis. */
    close_trackers(analysis);
    add_last_stalls(&analysis->findings, &analysis->recording->notes);
    count_watched_stalls(&analysis->findings, &analysis->recording->notes.stalls);
    apply_launch(&analysis->findings, &analysis->recording->notes);
    if (analysis->findings.is_cut)
        cut_finish(&analysis->findings, analysis->recording, analysis->findings.seen.last_ns,
                   analysis->diagnostics);
    measure_duration(analysis);
    findings_sort(&analysis->findings);
    if (analysis->findings.histograms_wanted > HISTOGRAMS_MAX)
        warn_user(analysis->diagnostics, "only the first %u tasks to run have histograms",
                  HISTOGRAMS_MAX);
    if (analysis->profile.hit_limit)
        warn_user(analysis->diagnostics, "some calls were too deep or too many to time; their "
                                         "callers have their time");
}

void analysis_close(struct analysis *analysis)
{
    close_trackers(analysis);
    if (analysis->timeline != NULL)
        timeline_close(analysis->timeline);
    findings_free(&analysis->findings);
    free(analysis->processors);
    free(analysis);
}
