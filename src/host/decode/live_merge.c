/*
 * The second pass over a live stream. A processor's items wait in its queue until an anchor
 * confirms their times, and then go through the usual cpu_stream. Its events wait again until they
 * are before the watermark, a time that no event still to come is likely to precede.
 */
#include "host/decode/cpu_stream.h"
#include "host/decode/live_stream.h"
#include "host/decode/merge.h"
#include "host/util/time_range.h"

#include <stdlib.h>

/* How far one processor's chunks may trail another's in transit. */
#define LAG_NS UINT64_C(500000000)

/* How long items wait for an anchor if the counter is untested, and if it may be wrong. */
#define UNTESTED_TIMEOUT_NS UINT64_C(2500000000)
#define SUSPECT_TIMEOUT_NS UINT64_C(10000000000)

/* Once this many events are waiting, the merge stops waiting for a silent processor. */
#define WAITING_EVENTS_MAX (1u << 20)

struct live_cpu {
    /* NULL until the processor has had items. */
    struct cpu_stream *decoder;
    /* The count of all its items, and the wall time at which that last grew. */
    uint64_t received_items;
    uint64_t received_ns;
    /* Whether the last step left items in the queue, and since when they have waited. */
    bool is_waiting;
    uint64_t waiting_since_ns;
    /* The number of queued items that were scanned for an anchor, and the last one's counter. */
    uint64_t scanned;
    uint32_t last_time;
    bool ends_in_low;
    /* Those items have a delta that may be the counter stepping back. */
    bool is_suspect;
    /* Decoded events, of which the first `taken` have been merged. */
    LIST(struct event) events;
    size_t taken;
};

/* The latest time in the stream, as of a wall time. */
struct time_sample {
    uint64_t wall_ns;
    uint64_t stream_ns;
};

#define DROP_FIRST(list, dropped)                                                                  \
    memmove((list).items, (list).items + (dropped),                                                \
            ((list).count -= (dropped)) * sizeof *(list).items)

void live_merge_init(struct live_stream *stream)
{
    uint32_t count = stream->recording->processor_count;

    stream->merge.cpus = allocate(count, sizeof *stream->merge.cpus);
    stream->merge.progress.processor_ns = allocate(count, sizeof(uint64_t));
}

/* True if the item completes an anchor. */
static bool scan_item(struct live_cpu *cpu, const struct dialect *dialect, uint32_t word)
{
    struct event_kind kind = kind_of(dialect, word);
    bool is_anchor = cpu->ends_in_low && kind.role == ROLE_UPTIME_HIGH;

    cpu->scanned++;
    if ((kind.traits & TRAIT_TIMELESS) == 0) {
        cpu->is_suspect |= counter_delta(cpu->last_time, kymo_word_time(word)) >=
                           KYMO_TIME_WRAP - KYMO_TIME_WRAP / 64;
        cpu->last_time = kymo_word_time(word);
    }
    cpu->is_suspect &= !is_anchor;
    cpu->ends_in_low = kind.role == ROLE_UPTIME_LOW;
    return is_anchor;
}

/*
 * Scans the new items in the queue. Returns the number of items up to the end of the last anchor,
 * and says whether there is a gap after that.
 */
static uint64_t scan_queue(struct live_stream *stream, uint32_t processor, bool *has_later_gap)
{
    const struct processor_framing *state = &stream->framing.processors[processor];
    const struct item_format format = stream->recording->format;
    struct live_cpu *cpu = &stream->merge.cpus[processor];
    uint64_t anchored = 0;
    uint64_t before = 0;
    uint64_t gap_end = 0;

    for (size_t i = 0; i < state->queue.count; before += state->queue.items[i++].count) {
        const struct extent *extent = &state->queue.items[i];

        gap_end = extent->follows_gap ? before + 1 : gap_end;
        while (cpu->scanned < before + extent->count) {
            const uint8_t *bytes;
            size_t count = read_items(
                &stream->reader, extent->offset + (cpu->scanned - before) * format.size, &bytes);

            if (count == 0)
                return 0;
            for (; count > 0 && cpu->scanned < before + extent->count;
                 count--, bytes += format.size) {
                if (scan_item(cpu, &stream->recording->dialect, item_word(format, bytes)))
                    anchored = cpu->scanned;
            }
        }
    }
    *has_later_gap = gap_end > anchored;
    return anchored;
}

/* Anchors can be a minute apart, so a counter that has been right is trusted without the next. */
static uint64_t anchor_timeout_ns(const struct live_cpu *cpu, bool has_later_gap)
{
    const struct timestamper *timestamper = &cpu->decoder->timestamper;

    if (has_later_gap || !timestamper->has_seen_anchor)
        return UNTESTED_TIMEOUT_NS;
    if (timestamper->recording->is_kymo)
        return 0;
    if (cpu->is_suspect || timestamper->counter_was_wrong)
        return SUSPECT_TIMEOUT_NS;
    return timestamper->counter_was_right ? 0 : UNTESTED_TIMEOUT_NS;
}

/* Decodes the first `count` items of the queue, by making them the processor's whole index. */
static void decode_queued(struct live_stream *stream, uint32_t processor, uint64_t count)
{
    struct recording *recording = stream->recording;
    struct extent_list *index = &recording->processors[processor].extents;
    struct processor_framing *state = &stream->framing.processors[processor];
    struct live_cpu *cpu = &stream->merge.cpus[processor];
    size_t whole = 0;

    if (count == 0)
        return;
    cpu->scanned -= count;
    while (count > 0) {
        struct extent *next = &state->queue.items[whole];
        struct extent part = *next;

        part.count = count < part.count ? (uint32_t)count : part.count;
        extent_list_add(index, &recording->spill, part, recording->format.size,
                        stream->diagnostics);
        *next =
            (struct extent){.offset = next->offset + (uint64_t)part.count * recording->format.size,
                            .count = next->count - part.count};
        whole += next->count == 0;
        count -= part.count;
    }
    DROP_FIRST(state->queue, whole);
    cpu_stream_resume(cpu->decoder);
    for (size_t filled; (filled = cpu_stream_fill(cpu->decoder)) != 0;) {
        LIST_EXTEND(cpu->events, cpu->events.count + filled);
        memcpy(cpu->events.items + cpu->events.count - filled, cpu->decoder->events,
               filled * sizeof *cpu->events.items);
    }
    free(index->last_page);
    *index = (struct extent_list){0};
    recording->spill.size = 0;
}

/* Decodes the queued items that need not wait for an anchor, or all if `is_urgent`. */
static void decode_ready(struct live_stream *stream, uint32_t processor, uint64_t wall_ns,
                         bool is_urgent)
{
    struct live_cpu *cpu = &stream->merge.cpus[processor];
    bool has_later_gap = false;

    if (cpu->decoder == NULL) {
        cpu->decoder = allocate(1, sizeof *cpu->decoder);
        cpu_stream_init(cpu->decoder, stream->recording, processor, &stream->reader, TRAIT_INERT);
    }

    uint64_t anchored = scan_queue(stream, processor, &has_later_gap);

    if (anchored != 0 || !cpu->is_waiting)
        cpu->waiting_since_ns = wall_ns;
    decode_queued(stream, processor, anchored);
    /* The first half of an anchor always waits for the second. */
    if (is_urgent || wall_ns - cpu->waiting_since_ns >= anchor_timeout_ns(cpu, has_later_gap))
        decode_queued(stream, processor, cpu->scanned - (cpu->scanned != 0 && cpu->ends_in_low));
}

/* Returns the offset of the first byte that the processor still needs. */
static uint64_t step_cpu(struct live_stream *stream, uint32_t processor, uint64_t wall_ns,
                         bool is_last)
{
    struct processor_framing *state = &stream->framing.processors[processor];
    struct live_cpu *cpu = &stream->merge.cpus[processor];
    bool is_urgent = is_last || stream->framed - stream->released > LIVE_BYTES_MAX;

    if (cpu->received_items != state->items) {
        cpu->received_items = state->items;
        cpu->received_ns = wall_ns;
    }
    if (state->created.continues_at < state->items)
        finish_created_name(&stream->framing, &state->created);
    /* Version 9's next chunk can show that the last was overwritten, but there may be no next. */
    if (is_urgent || stream->recording->version != 9 || wall_ns - cpu->received_ns >= LAG_NS / 2)
        flush_extent(&stream->framing, processor);
    if (state->queue.count != 0)
        decode_ready(stream, processor, wall_ns, is_urgent);
    /* Half an anchor that is never completed must not keep all the bytes after it in memory. */
    if (is_urgent && state->queue.count != 0 &&
        state->queue.items[0].offset + LIVE_BYTES_MAX < stream->framed) {
        state->queue.count = cpu->scanned = 0;
        cpu->ends_in_low = false;
    }
    cpu->is_waiting = state->queue.count != 0;
    return cpu->is_waiting             ? state->queue.items[0].offset
           : state->pending.count != 0 ? state->pending.offset
                                       : stream->framed;
}

/* Returns the time that every processor has passed, and the latest time in the stream. */
static struct time_range decoded_range(const struct live_stream *stream)
{
    const struct recorded_figures *figures = &stream->recording->metadata.figures;
    struct time_range range = NO_TIME;

    for (uint32_t i = 0; i < stream->recording->processor_count; i++) {
        const struct cpu_stream *decoder = stream->merge.cpus[i].decoder;
        uint64_t ns = decoder != NULL ? decoder->last_ns : 0;

        widen_range(&range, ns, ns);
    }
    for (size_t i = 0; i < figures->open_runs.count; i++)
        range.last_ns = later_of(range.last_ns, figures->open_runs.items[i].end_ns);
    return range;
}

/* The watermark is the time that every processor has passed, or that any had passed LAG_NS ago. */
static void move_watermark(struct live_stream *stream, uint64_t wall_ns, bool is_urgent)
{
    struct live_merge *live = &stream->merge;
    struct progress *progress = &live->progress;
    const struct time_range decoded = decoded_range(stream);
    size_t count = live->samples.count;
    size_t expired = 0;

    if (count == 0 || decoded.last_ns > live->samples.items[count - 1].stream_ns)
        *LIST_ADD(live->samples) = (struct time_sample){wall_ns, decoded.last_ns};

    const struct time_sample *samples = live->samples.items;

    while (expired + 1 < live->samples.count && samples[expired + 1].wall_ns + LAG_NS <= wall_ns)
        expired++;
    DROP_FIRST(live->samples, expired);

    uint64_t lagged_ns = samples->wall_ns + LAG_NS <= wall_ns ? samples->stream_ns : 0;

    progress->known_ns = later_of(later_of(progress->known_ns, lagged_ns),
                                  is_urgent ? decoded.last_ns : decoded.first_ns);
    progress->quiet_ns = progress->known_ns;
    /* An idle RTEMS still sends anchors, but an idle kymo program sends nothing. */
    if (stream->recording->is_kymo && lagged_ns != 0) {
        uint64_t ns = lagged_ns + (wall_ns - LAG_NS - samples->wall_ns);

        if (live->samples.count > 1)
            ns = earlier_of(ns, samples[1].stream_ns);
        progress->quiet_ns = later_of(progress->quiet_ns, ns);
    }
}

/* Replaces the step's events with those up to the watermark. */
static void merge_events(struct live_merge *live, const struct recording *recording)
{
    struct merge merge = merge_init(recording->processor_count);

    live->events.count = 0;
    for (size_t i = 0; i < merge.inputs; i++) {
        if (live->cpus[i].events.count != 0)
            merge_set(&merge, i, live->cpus[i].events.items[0].ns);
    }
    for (size_t i; merge_first(&merge, &i) && merge_first_ns(&merge) <= live->progress.known_ns;) {
        struct live_cpu *cpu = &live->cpus[i];
        struct event *event = LIST_ADD(live->events);

        *event = cpu->events.items[cpu->taken++];
        /* kymo's executors move between rings, so a late ring must not turn time back. */
        if (recording->is_kymo)
            live->last_ns = event->ns = later_of(event->ns, live->last_ns);
        if (cpu->taken < cpu->events.count)
            merge_set(&merge, i, cpu->events.items[cpu->taken].ns);
        else
            merge_remove(&merge, i);
    }
    free(merge.nodes);
}

uint64_t live_merge_step(struct live_stream *stream, uint64_t wall_ns, bool is_last)
{
    struct live_merge *live = &stream->merge;
    uint64_t needed = stream->framed;
    size_t waiting = 0;
    /* The processors' times can be compared only if all of them are true uptimes. */
    bool is_one_timeline = true;

    for (uint32_t i = 0; i < stream->recording->processor_count; i++) {
        uint64_t offset = step_cpu(stream, i, wall_ns, is_last);
        const struct cpu_stream *decoder = live->cpus[i].decoder;

        needed = offset < needed ? offset : needed;
        waiting += live->cpus[i].events.count;
        is_one_timeline &= decoder == NULL || (decoder->timestamper.has_seen_anchor &&
                                               decoder->timestamper.shift_ns == 0);
    }
    move_watermark(stream, wall_ns, is_last || waiting > WAITING_EVENTS_MAX);
    merge_events(live, stream->recording);
    for (uint32_t i = 0; i < stream->recording->processor_count; i++) {
        struct live_cpu *cpu = &live->cpus[i];
        uint64_t *ns = &live->progress.processor_ns[i];
        bool is_silent = !cpu->is_waiting && wall_ns - cpu->received_ns >= LAG_NS;

        *ns = live->progress.known_ns;
        if (cpu->decoder != NULL && !(is_silent && is_one_timeline))
            *ns = earlier_of(*ns, cpu->decoder->last_ns);
        if (cpu->taken != 0)
            DROP_FIRST(cpu->events, cpu->taken);
        cpu->taken = 0;
    }
    return needed;
}

void live_merge_free(struct live_stream *stream)
{
    struct live_merge *live = &stream->merge;

    for (uint32_t i = 0; live->cpus != NULL && i < stream->recording->processor_count; i++) {
        free(live->cpus[i].decoder);
        free(live->cpus[i].events.items);
        free(stream->framing.processors[i].queue.items);
    }
    free(live->cpus);
    free(live->samples.items);
    free(live->progress.processor_ns);
    free(live->events.items);
}
