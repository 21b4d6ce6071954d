#include "host/analyse/launch.h"
#include "host/analyse/tracker.h"
#include "host/analyse/watched_stalls.h"

#include <stdlib.h>

/* The other processors record this source as they shut down. */
#define FATAL_SOURCE_SMP 10u

struct analysis *analysis_open(const struct recording *recording, uint64_t stall_ns,
                               struct diagnostics *diagnostics)
{
    struct analysis *analysis = allocate(1, sizeof *analysis);

    analysis->recording = recording;
    analysis->diagnostics = diagnostics;
    analysis->findings.stall_ns = stall_ns;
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
    if (analysis->runs != NULL)
        runs_feed(analysis->runs, events, count, attributions);
    else
        switches_feed(analysis->switches, events, count, attributions);
}

const struct findings *analysis_findings(const struct analysis *analysis)
{
    return &analysis->findings;
}

void track_span(struct analysis *analysis, const struct event *event)
{
    struct span_extent *processor = &analysis->processors[event->processor];
    /* A processor that lost everything stays blind to the end. */
    bool is_blind = analysis->recording->processors[event->processor].items == 0 ||
                    (event->role == ROLE_SPAN_END && event->borders_gap);

    if (processor->is_blind && !is_blind)
        analysis->last_gap_end_ns = event->ns;
    analysis->blind_processors += (uint32_t)is_blind - (uint32_t)processor->is_blind;
    processor->is_blind = is_blind;
    if (!processor->has_begun)
        processor->first_ns = event->ns;
    processor->has_begun = true;
    processor->last_ns = event->ns;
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
    uint64_t first = UINT64_MAX;
    uint64_t last = 0;
    uint64_t longest = 0;

    for (uint32_t i = 0; i < analysis->recording->processor_count; i++) {
        const struct span_extent *processor = &analysis->processors[i];

        if (processor->last_ns - processor->first_ns > longest)
            longest = processor->last_ns - processor->first_ns;
        if (analysis->recording->processors[i].has_uptime) {
            first = processor->first_ns < first ? processor->first_ns : first;
            last = processor->last_ns > last ? processor->last_ns : last;
        }
    }
    analysis->findings.first_ns = first;
    analysis->findings.last_ns = last;
    analysis->findings.duration_ns =
        last > first && last - first > longest ? last - first : longest;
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

void analysis_finish(struct analysis *analysis)
{
    if (analysis->runs != NULL)
        runs_finish(analysis->runs);
    else
        switches_finish(analysis->switches);
    add_last_stalls(&analysis->findings, &analysis->recording->notes);
    count_watched_stalls(&analysis->findings, &analysis->recording->notes.stalls);
    apply_launch(&analysis->findings, &analysis->recording->notes);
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
    if (analysis->runs != NULL)
        runs_close(analysis->runs);
    else
        switches_close(analysis->switches);
    id_map_free(&analysis->profile.function_by_key);
    findings_free(&analysis->findings);
    free(analysis->processors);
    free(analysis);
}
