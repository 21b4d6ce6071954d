#include "host/decode/framing.h"

#include "host/decode/marker_scan.h"

#include <inttypes.h>
#include <stdlib.h>

#define EXTENT_ITEMS_MAX (UINT32_C(1) << 30)

static uint64_t saturating_sum(uint64_t a, uint64_t b)
{
    return a + b >= a ? a + b : UINT64_MAX;
}

void release_extent(struct framing *framing, uint32_t processor)
{
    struct recording *recording = framing->recording;
    struct processor_index *index = &recording->processors[processor];
    struct extent *held = &framing->processors[processor].held;

    if (held->count == 0 && !held->follows_gap)
        return;
    extent_list_add(&index->extents, &recording->spill, *held, recording->format.size,
                    framing->diagnostics);
    index->begins_with_gap |= index->items == 0 && held->follows_gap;
    index->items += held->count;
    index->lost = saturating_sum(index->lost, held->lost);
    recording->events += held->count;
    recording->lost = saturating_sum(recording->lost, held->lost);
    *held = (struct extent){0};
}

static void add_extent(struct framing *framing, uint32_t processor, uint64_t offset, uint32_t count)
{
    struct processor_framing *state = &framing->processors[processor];
    struct extent *held = &state->held;

    /* A live stream's chunk may come in pieces. */
    if (!state->in_gap && held->count != 0 && held->count + count <= EXTENT_ITEMS_MAX &&
        held->offset + (uint64_t)held->count * framing->recording->format.size == offset) {
        held->count += count;
    } else {
        release_extent(framing, processor);
        *held = (struct extent){offset, state->lost, count, state->in_gap, 0};
    }
    state->items += count;
    state->owed -= count < state->owed ? count : state->owed;
    state->in_gap = false;
    state->lost = 0;
}

/* Gives the open chunk its items up to `offset`. */
static void close_extent(struct framing *framing, uint64_t offset)
{
    uint32_t size = framing->recording->format.size;

    while (framing->processor != NO_INDEX && framing->extent_start < offset) {
        uint64_t items = (offset - framing->extent_start) / size;
        uint32_t count = items < EXTENT_ITEMS_MAX ? (uint32_t)items : EXTENT_ITEMS_MAX;

        add_extent(framing, framing->processor, framing->extent_start, count);
        framing->extent_start += (uint64_t)count * size;
    }
}

static void note_loss(struct processor_framing *state, uint64_t lost)
{
    state->in_gap |= lost != 0;
    state->lost = saturating_sum(state->lost, lost);
}

void check_chunk_is_whole(struct framing *framing, uint32_t processor, uint64_t offset)
{
    struct processor_framing *state = &framing->processors[processor];

    if (state->owed == 0)
        return;
    warn_damage(framing->diagnostics,
                "%s: a chunk of processor %" PRIu32 " is cut short by %" PRIu64 " item%s",
                source_place(&framing->recording->source, offset).text, processor, state->owed,
                plural(state->owed));
    state->in_gap = true;
    state->owed = 0;
}

/* A server sends a chunk straight from the ring, whose oldest items are overwritten meanwhile. */
static void drop_overwritten(const struct recording *recording, struct extent *chunk,
                             uint64_t advance)
{
    uint64_t reached = advance + chunk->count;
    uint64_t room = recording->ring_items - 1;
    uint32_t count = reached <= room                 ? 0
                     : reached - room < chunk->count ? (uint32_t)(reached - room)
                                                     : chunk->count;

    chunk->offset += (uint64_t)count * recording->format.size;
    chunk->count -= count;
    chunk->lost = saturating_sum(chunk->lost, count);
    chunk->follows_gap |= count != 0;
}

static void frame_version_9_head(struct framing *framing, uint32_t head, uint64_t offset)
{
    struct processor_framing *state = &framing->processors[framing->processor];
    uint64_t written = (uint32_t)(head - state->tail);
    uint64_t room = framing->recording->ring_items - 1;

    check_chunk_is_whole(framing, framing->processor, offset);
    drop_overwritten(framing->recording, &state->held, (uint32_t)(head - state->head));
    release_extent(framing, framing->processor);
    state->head = head;
    state->owed = written < room ? written : room;
    note_loss(state, written - state->owed);
}

static void frame_overflow(struct framing *framing, struct item item, uint64_t offset)
{
    struct processor_framing *state = &framing->processors[framing->processor];
    const struct source *source = &framing->recording->source;
    uint32_t remark = item.data == 0 ? kymo_word_time(item.word) : 0;

    note_loss(state, item.data);
    if (remark == REMARK_CAPTURE_ENDS)
        state->owed = 0;
    if (remark != REMARK_DAMAGE)
        return;
    state->in_gap = true;
    finish_created_name(framing, &state->created);
    for (uint32_t i = 0; i < framing->recording->processor_count; i++)
        framing->processors[i].owed = 0;
    /* If it was mended just now, that has been said, with the line. */
    if (source->first_line == 0 || !framing->diagnostics->damaged)
        warn_damage(framing->diagnostics,
                    "%s: events are missing here, as the log that this was saved from is damaged",
                    source_place(source, offset).text);
}

static bool open_chunk(struct framing *framing, uint64_t processor, uint64_t offset)
{
    const struct recording *recording = framing->recording;

    finish_listed_name(framing);
    if (processor < recording->processor_count) {
        framing->processor = (uint32_t)processor;
        return true;
    }
    framing->processor = NO_INDEX;
    warn_damage(framing->diagnostics,
                "%s: PROCESSOR is %" PRIu64 ", but the header gives %" PRIu32
                " processor%s; nothing after it is read",
                source_place(&recording->source, offset).text, processor,
                recording->processor_count, plural(recording->processor_count));
    return false;
}

static bool frame_item(struct framing *framing, enum role role, struct item item, uint64_t offset)
{
    uint64_t data = item.data;

    if (role == ROLE_FATAL_SOURCE) {
        framing->recording->has_fatal_event = true;
        return true;
    }
    if (role == ROLE_UPTIME_HIGH) {
        if (framing->processor != NO_INDEX)
            framing->recording->processors[framing->processor].has_uptime = true;
        return true;
    }
    if (role == ROLE_THREAD_END) {
        struct thread_listing *listing =
            framing->recording->is_kymo ? NULL : open_listing(framing->recording, data);

        if (listing != NULL)
            listing->ever_ends = true;
        return true;
    }
    if (role < ROLE_PROCESSOR) {
        frame_thread_item(framing, role, data, offset);
        return true;
    }
    close_extent(framing, offset);
    framing->extent_start = offset + framing->recording->format.size;
    if (role == ROLE_PROCESSOR)
        return open_chunk(framing, data, offset);
    if (role == ROLE_SYNC) {
        framing->processor = NO_INDEX;
    } else if (role == ROLE_NOTE || role == ROLE_NOTE_DATA) {
        if (!assemble_note(&framing->recording->metadata, &framing->note,
                           framing->recording->format, role == ROLE_NOTE, data))
            warn_damage(framing->diagnostics, "%s: a note is not valid, and is left out",
                        source_place(&framing->recording->source, offset).text);
    } else if (framing->processor != NO_INDEX) {
        if (role == ROLE_OVERFLOW)
            frame_overflow(framing, item, offset);
        else if (role == ROLE_TAIL)
            framing->processors[framing->processor].tail = (uint32_t)data;
        else
            frame_version_9_head(framing, (uint32_t)data, offset);
    }
    return true;
}

/* Passes over the items before `offset`, none of which frames anything. */
static void pass_plain_items(struct framing *framing, uint64_t offset)
{
    if (framing->passed < offset && framing->processor == NO_INDEX && !framing->recording->is_kymo)
        warn_damage(framing->diagnostics, "%s: events outside any chunk are left out",
                    source_place(&framing->recording->source, framing->passed).text);
    framing->passed = offset;
}

static bool frame_stop(void *context, uint64_t offset, struct item item)
{
    struct framing *framing = context;
    const struct recording *recording = framing->recording;
    enum role role = kind_of(&recording->dialect, item.word).role;

    pass_plain_items(framing, offset);
    if (is_stream_prefix(recording->format, item)) {
        if (recording->source.is_from_line)
            warn_damage(
                framing->diagnostics,
                "the target restarted, and only its first boot is read; --dump 2 reads the next");
        else
            warn_damage(framing->diagnostics,
                        "%s: another stream begins, as after a restart; only the first is read",
                        source_place(&recording->source, offset).text);
        return false;
    }
    if (role < FIRST_FRAMING_ROLE)
        return true;
    framing->passed += recording->format.size;
    return frame_item(framing, role, item, offset) && framing->diagnostics->error == NULL;
}

bool frame_items(struct framing *framing, uint64_t start, uint64_t end)
{
    end -= (end - start) % framing->recording->format.size;
    framing->extent_start = framing->passed = start;

    bool goes_on =
        visit_stops(framing->reader, &framing->recording->dialect, start, end, frame_stop, framing);

    if (goes_on)
        pass_plain_items(framing, end);
    close_extent(framing, framing->passed);
    return goes_on && framing->diagnostics->error == NULL;
}

void frame_gap(struct framing *framing)
{
    framing->processor = NO_INDEX;
    framing->note.left = 0;
    for (uint32_t i = 0; i < framing->recording->processor_count; i++)
        framing->processors[i].in_gap = true;
}

void frame_stream(struct recording *recording, struct item_reader *reader, uint64_t body)
{
    struct framing framing = {
        .recording = recording,
        .reader = reader,
        .diagnostics = reader->diagnostics,
        .processors = allocate(recording->processor_count, sizeof *framing.processors),
        .processor = NO_INDEX,
    };

    if (recording->is_kymo)
        frame_blocks(&framing, body);
    else
        frame_rtems_stream(&framing, body);
    finish_listed_name(&framing);
    for (uint32_t i = 0; i < recording->processor_count; i++) {
        finish_created_name(&framing, &framing.processors[i].created);
        if (framing.processors[i].lost != 0)
            add_extent(&framing, i, 0, 0);
        release_extent(&framing, i);
    }
    free(framing.processors);
}
