#include "host/decode/framing.h"

#include <inttypes.h>
#include <stdlib.h>

#define EXTENT_ITEMS_MAX (UINT32_C(1) << 30)

void framing_init(struct framing *framing, struct recording *recording, struct item_reader *reader,
                  struct diagnostics *diagnostics)
{
    *framing = (struct framing){recording, reader, diagnostics,
                                allocate(recording->processor_count, sizeof *framing->processors),
                                .processor = NO_INDEX};
}

/* Adds the listing if it is new. Returns NULL past THREADS_MAX. */
static struct thread_listing *open_listing(struct recording *recording, uint64_t id)
{
    uint32_t index = id_map_get(&recording->listing_by_id, id);

    if (index != NO_INDEX)
        return &recording->listings.items[index];
    if (recording->listings.count == THREADS_MAX)
        return NULL;
    id_map_put(&recording->listing_by_id, id, recording->listings.count);
    return LIST_ADD(recording->listings);
}

void finish_listed_name(struct framing *framing)
{
    struct pending_name *pending = &framing->listed;
    struct thread_listing *listing =
        pending->is_open ? open_listing(framing->recording, pending->id) : NULL;

    if (listing != NULL) {
        if (listing->name == NULL)
            *LIST_ADD(framing->recording->listed_ids) = pending->id;
        free(listing->name);
        listing->name = item_string_take(&pending->string);
    }
    pending->is_open = false;
}

void finish_created_name(struct framing *framing, struct pending_name *pending)
{
    struct thread_listing *listing =
        pending->is_open ? open_listing(framing->recording, pending->id) : NULL;

    if (listing != NULL) {
        char *name = item_string_take(&pending->string);

        listing->creates++;
        if (name[0] == '\0' || (listing->name != NULL && strcmp(name, listing->name) == 0))
            listing->listed_owner_was_created = true;
        free(name);
    }
    pending->is_open = false;
}

static void open_name(struct pending_name *pending, uint64_t id, uint64_t continues_at)
{
    pending->is_open = true;
    pending->id = id;
    pending->continues_at = continues_at;
    pending->string.size = 0;
}

/* For an item that begins or continues a thread's name. */
static void frame_thread_item(struct framing *framing, enum role role, uint64_t data,
                              uint64_t offset)
{
    const struct recording *recording = framing->recording;
    struct pending_name *pending = &framing->listed;
    uint64_t position = offset / recording->format.size;

    if (framing->processor != NO_INDEX) {
        pending = &framing->processors[framing->processor].created;
        position = framing->processors[framing->processor].items +
                   (offset - framing->extent_start) / recording->format.size;
    }
    if (role == ROLE_THREAD_NAME && pending->is_open && pending->continues_at == position) {
        item_string_add(&pending->string, recording->format, data);
        pending->continues_at++;
    } else if (role == ROLE_THREAD_ID && pending == &framing->listed) {
        finish_listed_name(framing);
        open_name(pending, data, position + 1);
    } else if (role == ROLE_THREAD_CREATE && pending != &framing->listed && !recording->is_kymo) {
        finish_created_name(framing, pending);
        open_name(pending, data, position + 1);
    }
}

static uint64_t saturating_sum(uint64_t a, uint64_t b)
{
    return a + b >= a ? a + b : UINT64_MAX;
}

void flush_extent(struct framing *framing, uint32_t processor)
{
    struct recording *recording = framing->recording;
    struct processor_index *index = &recording->processors[processor];
    struct extent *pending = &framing->processors[processor].pending;

    if (pending->count == 0 && !pending->follows_gap)
        return;
    if (recording->is_live)
        *LIST_ADD(framing->processors[processor].queue) = *pending;
    else
        extent_list_add(&index->extents, &recording->spill, *pending, recording->format.size,
                        framing->diagnostics);
    index->begins_with_gap |= index->items == 0 && pending->follows_gap;
    index->items += pending->count;
    index->lost = saturating_sum(index->lost, pending->lost);
    recording->events += pending->count;
    recording->lost = saturating_sum(recording->lost, pending->lost);
    *pending = (struct extent){0};
}

static void add_extent(struct framing *framing, uint32_t processor, uint64_t offset, uint32_t count)
{
    struct processor_framing *state = &framing->processors[processor];
    struct extent *pending = &state->pending;

    /* A live stream's chunk may come in pieces. */
    if (!state->in_gap && pending->count != 0 && pending->count + count <= EXTENT_ITEMS_MAX &&
        pending->offset + (uint64_t)pending->count * framing->recording->format.size == offset) {
        pending->count += count;
    } else {
        flush_extent(framing, processor);
        *pending = (struct extent){offset, state->lost, count, state->in_gap, 0};
    }
    state->items += count;
    state->expected -= count < state->expected ? count : state->expected;
    state->in_gap = false;
    state->lost = 0;
}

/* Adds the items up to `offset` to the processor of the open chunk. */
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

static void add_loss(struct processor_framing *state, uint64_t lost)
{
    state->in_gap |= lost != 0;
    state->lost = saturating_sum(state->lost, lost);
}

void check_chunk_is_whole(struct framing *framing, uint32_t processor, uint64_t offset)
{
    struct processor_framing *state = &framing->processors[processor];

    if (state->expected == 0)
        return;
    warn_damage(framing->diagnostics,
                "%s: a chunk of processor %" PRIu32 " is cut short by %" PRIu64 " item%s",
                source_place(&framing->recording->source, offset).text, processor, state->expected,
                plural(state->expected));
    state->in_gap = true;
    state->expected = 0;
}

/* A version 9 server sends straight from the ring, whose oldest items are overwritten meanwhile. */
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
    drop_overwritten(framing->recording, &state->pending, (uint32_t)(head - state->head));
    flush_extent(framing, framing->processor);
    state->head = head;
    state->expected = written < room ? written : room;
    add_loss(state, written - state->expected);
}

static void frame_overflow(struct framing *framing, struct item item, uint64_t offset)
{
    struct processor_framing *state = &framing->processors[framing->processor];
    const struct source *source = &framing->recording->source;
    uint32_t remark = item.data == 0 ? kymo_word_time(item.word) : 0;

    add_loss(state, item.data);
    if (remark == REMARK_CAPTURE_ENDS)
        state->expected = 0;
    if (remark != REMARK_DAMAGE)
        return;
    state->in_gap = true;
    finish_created_name(framing, &state->created);
    for (uint32_t i = 0; i < framing->recording->processor_count; i++)
        framing->processors[i].expected = 0;
    /* If the log is being read now, its own warning has already given the line. */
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

/* Skips the items before `offset`, none of which is a marker. */
static void skip_plain_items(struct framing *framing, uint64_t offset)
{
    if (framing->scanned < offset && framing->processor == NO_INDEX && !framing->recording->is_kymo)
        warn_damage(framing->diagnostics, "%s: events outside any chunk are left out",
                    source_place(&framing->recording->source, framing->scanned).text);
    framing->scanned = offset;
}

bool frame_marker(struct framing *framing, uint64_t offset, struct item item)
{
    const struct recording *recording = framing->recording;
    enum role role = kind_of(&recording->dialect, item.word).role;

    skip_plain_items(framing, offset);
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
    framing->scanned += recording->format.size;
    return frame_item(framing, role, item, offset) && framing->diagnostics->error == NULL;
}

bool frame_items(struct framing *framing, uint64_t start, uint64_t end)
{
    end -= (end - start) % framing->recording->format.size;
    framing->extent_start = framing->scanned = start;

    bool ok = scan_markers(framing, start, end);

    if (ok)
        skip_plain_items(framing, end);
    close_extent(framing, framing->scanned);
    return ok && framing->diagnostics->error == NULL;
}

void frame_gap(struct framing *framing)
{
    framing->processor = NO_INDEX;
    framing->note.left = 0;
    for (uint32_t i = 0; i < framing->recording->processor_count; i++)
        framing->processors[i].in_gap = true;
}

void framing_finish(struct framing *framing)
{
    finish_listed_name(framing);
    for (uint32_t i = 0; i < framing->recording->processor_count; i++) {
        finish_created_name(framing, &framing->processors[i].created);
        if (framing->processors[i].lost != 0)
            add_extent(framing, i, 0, 0);
        flush_extent(framing, i);
    }
}
