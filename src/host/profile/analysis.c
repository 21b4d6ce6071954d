#include "host/profile/totals.h"
#include "host/profile/tracker.h"

#include <stdlib.h>

/* The other processors record this source as they shut down. */
#define FATAL_SOURCE_SMP 10u

/* A live stream's metadata changes, so this may be called more than once. */
static void describe_source(struct profile *profile, const struct recording *recording)
{
    const struct metadata *metadata = &recording->metadata;

    process_free(&profile->process);
    profile->process = process_copy(&metadata->process);
    profile->target = (struct target){
        .format_version = recording->version,
        .is_kymo = recording->is_kymo,
        .is_firmware = is_firmware(recording),
        .has_fibers = metadata->process.fibers.groups.count != 0,
        .has_histograms = metadata->figures.histograms.count != 0,
        .platform = is_firmware(recording) ? recording->architecture : recording->platform,
        .processor_count = recording->processor_count,
        .events = recording->events,
        .lost = recording->lost,
    };
    for (size_t i = 0; i < recording->processor_count; i++)
        *LIST_ADD(profile->target.lost_by_processor) = recording->processors[i].lost;
}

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
    analysis->profile.stall_ns = stall_ns;
    analysis->profile.asked_range = range;
    describe_source(&analysis->profile, recording);
    range_filter_begin(&analysis->profile, &recording->metadata, range);
    analysis->timeline = sink != NULL ? timeline_open(*sink, analysis->profile.range) : NULL;
    analysis->gap_start_ns = recording->metadata.process.start_ns;
    analysis->profile.seen = NO_TIME;
    analysis->calls.timeline = analysis->timeline;
    analysis->calls.profile = &analysis->profile;
    analysis->calls.metadata = &recording->metadata;
    analysis->processors = allocate(recording->processor_count, sizeof *analysis->processors);
    for (uint32_t i = 0; i < recording->processor_count; i++) {
        analysis->processors[i].is_in_gap = recording->processors[i].begins_with_gap;
        analysis->processors_in_gap += recording->processors[i].begins_with_gap;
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
    struct profile *profile = &analysis->profile;

    for (size_t i = 0; profile->is_filtered && i < count; i++)
        profile->events_in_range +=
            events[i].number != EVENT_IMPLIED && is_in_range(profile->range, events[i].ns);
    if (profile->target.is_firmware)
        counter_check_feed(&analysis->counter_check, analysis->recording, events, count);
    if (analysis->runs != NULL)
        runs_feed(analysis->runs, events, count, attributions);
    else
        switches_feed(analysis->switches, events, count, attributions);
}

struct profile *analysis_profile(struct analysis *analysis)
{
    return &analysis->profile;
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
    free(fatal->open_calls.items);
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
    struct profile *profile = &analysis->profile;
    struct time_range dated = NO_TIME;
    uint64_t longest = 0;

    for (uint32_t i = 0; i < analysis->recording->processor_count; i++) {
        const struct span_extent *processor = &analysis->processors[i];

        longest = later_of(longest,
                           overlap_with(profile->range, processor->first_ns, processor->last_ns));
        if (analysis->recording->processors[i].has_uptime)
            widen_range(&dated, processor->first_ns, processor->last_ns);
    }
    profile->first_ns = later_of(dated.first_ns, profile->range.first_ns);
    profile->last_ns = earlier_of(dated.last_ns, profile->range.last_ns);
    profile->duration_ns = later_of(earlier_by(profile->last_ns, profile->first_ns), longest);
}

void analysis_peek(const struct analysis *analysis, const struct progress *progress,
                   struct profile *profile, struct diagnostics *diagnostics)
{
    profile_copy(profile, &analysis->profile);
    describe_source(profile, analysis->recording);
    if (profile->target.is_firmware)
        counter_check_warn(&analysis->counter_check, analysis->recording, diagnostics);
    if (analysis->runs != NULL)
        runs_peek(analysis->runs, progress, profile, diagnostics);
    else
        switches_peek(analysis->switches, progress, profile, diagnostics);
    profile_sort(profile);
}

static void close_trackers(struct analysis *analysis)
{
    if (analysis->runs != NULL)
        runs_close(analysis->runs);
    if (analysis->switches != NULL)
        switches_close(analysis->switches);
    analysis->runs = NULL;
    analysis->switches = NULL;
    id_map_free(&analysis->calls.function_by_key);
}

void analysis_check_counter(struct analysis *analysis)
{
    if (analysis->profile.target.is_firmware && !analysis->is_counter_checked)
        counter_check_warn(&analysis->counter_check, analysis->recording, analysis->diagnostics);
    analysis->is_counter_checked = true;
}

void analysis_finish(struct analysis *analysis)
{
    analysis_check_counter(analysis);
    finish_gaps(analysis);
    if (analysis->runs != NULL)
        runs_finish(analysis->runs);
    else
        switches_finish(analysis->switches);
    /* Free the trackers now, since an output may need the memory for a second analysis. */
    close_trackers(analysis);
    apply_launch(&analysis->profile, &analysis->recording->metadata);
    if (analysis->profile.is_filtered)
        range_filter_finish(&analysis->profile, analysis->recording, analysis->profile.seen.last_ns,
                            analysis->diagnostics);
    measure_duration(analysis);
    finish_interrupts(analysis);
    profile_sort(&analysis->profile);
    if (analysis->profile.histograms_wanted > HISTOGRAMS_MAX)
        warn_user(analysis->diagnostics, "only the first %u tasks to run have histograms",
                  HISTOGRAMS_MAX);
    if (analysis->calls.hit_limit)
        warn_user(analysis->diagnostics, "some calls were too deep or too many to time; their "
                                         "callers have their time");
}

void analysis_close(struct analysis *analysis)
{
    close_trackers(analysis);
    if (analysis->timeline != NULL)
        timeline_close(analysis->timeline);
    profile_free(&analysis->profile);
    id_map_free(&analysis->interrupt_by_vector);
    free(analysis->processors);
    free(analysis);
}

/* Counts the events that were lost before a span that begins after a gap. */
static void count_loss(struct analysis *analysis, const struct event *event)
{
    const struct span_extent *processor = &analysis->processors[event->processor];
    uint64_t start_ns =
        processor->has_begun ? processor->last_ns : analysis->recording->metadata.process.start_ns;

    /* Include the span's first instant, since kymo print reports the loss there. */
    if (reaches_into(analysis->profile.range, earlier_of(start_ns, event->ns), event->ns + 1))
        analysis->profile.lost_in_range += event->data;
    analysis->lost_in_gap += event->data;
    if (analysis->timeline != NULL && !analysis->recording->is_kymo)
        timeline_gap(analysis->timeline, event->processor,
                     later_of(start_ns, analysis->profile.seen.first_ns), event->ns, event->data);
}

/* An executor's thread may have used any ring, so a kymo gap applies to the whole process. */
static void end_shared_gap(struct analysis *analysis, uint64_t ns)
{
    if (analysis->timeline != NULL && analysis->recording->is_kymo)
        timeline_gap(analysis->timeline, NO_INDEX, earlier_of(analysis->gap_start_ns, ns), ns,
                     analysis->lost_in_gap);
    analysis->lost_in_gap = 0;
}

void track_span(struct analysis *analysis, const struct event *event)
{
    struct span_extent *processor = &analysis->processors[event->processor];
    bool has_items = analysis->recording->processors[event->processor].items != 0;
    /* A processor that lost all its events stays in a gap to the end. */
    bool is_in_gap = !has_items || (event->role == ROLE_SPAN_END && event->borders_gap);

    if (has_items)
        widen_range(&analysis->profile.seen, event->ns, event->ns);
    if (event->role == ROLE_SPAN_BEGIN && event->borders_gap)
        count_loss(analysis, event);
    if (is_in_gap && analysis->processors_in_gap == 0 && !analysis->are_tasks_off)
        analysis->gap_start_ns = event->ns;
    if (processor->is_in_gap && !is_in_gap) {
        analysis->last_gap_end_ns = event->ns;
        if (analysis->processors_in_gap == 1 && !analysis->are_tasks_off)
            end_shared_gap(analysis, event->ns);
    }
    analysis->processors_in_gap += (uint32_t)is_in_gap - (uint32_t)processor->is_in_gap;
    processor->is_in_gap = is_in_gap;
    if (!processor->has_begun)
        processor->first_ns = event->ns;
    processor->has_begun = true;
    processor->last_ns = event->ns;
}

void track_tasks_class(struct analysis *analysis, bool is_off, uint64_t ns)
{
    if (is_off == analysis->are_tasks_off)
        return;
    if (is_off)
        analysis->tasks_off_ns = ns;
    else if (reaches_into(analysis->profile.range, analysis->tasks_off_ns, ns))
        analysis->profile.has_unrecorded_runs = true;
    if (is_off && analysis->processors_in_gap == 0)
        analysis->gap_start_ns = ns;
    analysis->are_tasks_off = is_off;
    if (!is_off && analysis->processors_in_gap == 0)
        end_shared_gap(analysis, ns);
}

void finish_gaps(struct analysis *analysis)
{
    const struct metadata *metadata = &analysis->recording->metadata;
    uint64_t end_ns = later_of(analysis->profile.seen.last_ns, metadata->process.end_ns);

    /* Totals without any events, as from a build that records none, make one long gap. */
    if (metadata->process.has_totals && analysis->recording->events == 0 &&
        metadata->figures.nodes.count != 0)
        track_tasks_class(analysis, true, metadata->process.start_ns);
    track_tasks_class(analysis, false, end_ns);
    if (analysis->processors_in_gap != 0)
        end_shared_gap(analysis, end_ns);
}
