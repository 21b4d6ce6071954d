/* Where events were lost, or runs were not recorded. */
#include "host/profile/tracker.h"

/* For a span that begins after a gap. */
static void count_loss(struct analysis *analysis, const struct event *event)
{
    const struct span_extent *processor = &analysis->processors[event->processor];
    uint64_t start_ns =
        processor->has_begun ? processor->last_ns : analysis->recording->metadata.process.start_ns;

    /* With the span's first moment, as that is where print tells of the loss. */
    if (reaches_into(analysis->profile.range, earlier_of(start_ns, event->ns), event->ns + 1))
        analysis->profile.lost_in_range += event->data;
    analysis->lost_in_gap += event->data;
    if (analysis->timeline != NULL && !analysis->recording->is_kymo)
        timeline_gap(analysis->timeline, event->processor,
                     later_of(start_ns, analysis->profile.seen.first_ns), event->ns, event->data);
}

/* An executor's thread may have been in any ring, so kymo's gaps are the process's. */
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
    /* A processor that lost everything stays blind to the end. */
    bool is_blind = !has_items || (event->role == ROLE_SPAN_END && event->borders_gap);

    if (has_items)
        widen_range(&analysis->profile.seen, event->ns, event->ns);
    if (event->role == ROLE_SPAN_BEGIN && event->borders_gap)
        count_loss(analysis, event);
    if (is_blind && analysis->blind_processors == 0 && !analysis->are_tasks_off)
        analysis->gap_start_ns = event->ns;
    if (processor->is_blind && !is_blind) {
        analysis->last_gap_end_ns = event->ns;
        if (analysis->blind_processors == 1 && !analysis->are_tasks_off)
            end_shared_gap(analysis, event->ns);
    }
    analysis->blind_processors += (uint32_t)is_blind - (uint32_t)processor->is_blind;
    processor->is_blind = is_blind;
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
    if (is_off && analysis->blind_processors == 0)
        analysis->gap_start_ns = ns;
    analysis->are_tasks_off = is_off;
    if (!is_off && analysis->blind_processors == 0)
        end_shared_gap(analysis, ns);
}

void finish_gaps(struct analysis *analysis)
{
    const struct metadata *metadata = &analysis->recording->metadata;
    uint64_t end_ns = later_of(analysis->profile.seen.last_ns, metadata->process.end_ns);

    /* As from a build without events. */
    if (metadata->process.has_totals && analysis->recording->events == 0 &&
        metadata->figures.nodes.count != 0)
        track_tasks_class(analysis, true, metadata->process.start_ns);
    track_tasks_class(analysis, false, end_ns);
    if (analysis->blind_processors != 0)
        end_shared_gap(analysis, end_ns);
}
