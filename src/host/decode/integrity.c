/*
 * Decides which bytes of a stream can be trusted. kymo's streams have blocks with checksums, and
 * reading resumes at the next sync record after damage. RTEMS's have none, so only their end can be
 * checked.
 */
#include "host/decode/framing.h"

#include <inttypes.h>
#include <stdlib.h>

enum block_state {
    BLOCK_WHOLE,
    BLOCK_DAMAGED,
    /* The stream ends before the block's sync record does. */
    BLOCK_CUT
};

struct block {
    enum block_state state;
    uint32_t index;
    uint64_t end;
    uint32_t check;
};

/* `check` covers the block up to and including the SYNC item, which ends at `offset`. */
static struct block read_sync_record(struct item_reader *reader, uint64_t offset, uint32_t check,
                                     uint32_t time)
{
    struct block block = {BLOCK_CUT, .end = offset + 2 * (uint64_t)reader->format.size};
    struct item index;
    struct item stored;

    if (read_item(reader, offset, &index) &&
        read_item(reader, offset + reader->format.size, &stored)) {
        bool agrees = stored.word == kymo_item_word(KYMO_OWN_SYNC_CHECK, time) &&
                      stored.data == kymo_check_item(check, index.word, index.data);

        block.state = agrees ? BLOCK_WHOLE : BLOCK_DAMAGED;
        block.index = (uint32_t)index.data;
        block.check = (uint32_t)stored.data;
    }
    return block;
}

static struct block check_block(struct item_reader *reader, uint64_t start)
{
    const struct item_format format = reader->format;
    uint32_t check = KYMO_CHECK_START;
    uint64_t offset = start;
    size_t items = 0;
    const uint8_t *bytes;

    for (size_t count; (count = read_items(reader, offset, &bytes)) != 0;) {
        for (; count > 0; count--, bytes += format.size) {
            struct item item = item_at(format, bytes);

            check = kymo_check_item(check, item.word, item.data);
            offset += format.size;
            if (is_sync(item))
                return read_sync_record(reader, offset, check, kymo_word_time(item.word));
            if (++items == KYMO_BLOCK_ITEMS)
                return (struct block){BLOCK_DAMAGED, .end = offset};
        }
    }
    return (struct block){BLOCK_CUT, .end = offset};
}

/* In a file of several processes, a block that is whole may still belong to another one. */
static bool is_own_block(const struct framing *framing, struct block block)
{
    const struct part *part = framing->recording->source.part;

    if (part == NULL)
        return true;
    if (part->checks.count == 0)
        return !framing->after_damage && block.index == framing->last_block + 1;
    return block.index < part->checks.count && part->checks.items[block.index] == block.check;
}

/* Returns the end of the first sync record at any byte from `offset` on, or 0 if there is none. */
static uint64_t find_sync_record(struct item_reader *reader, uint64_t offset)
{
    struct item item;

    for (; read_item(reader, offset, &item); offset++) {
        struct item next;

        if (is_sync(item) && read_item(reader, offset + reader->format.size, &next) &&
            kymo_word_event(next.word) == KYMO_OWN_SYNC_INDEX)
            return offset + (uint64_t)KYMO_SYNC_ITEMS * reader->format.size;
    }
    return 0;
}

/* A cut block cannot be checked. A stopped capture drops it, and a file is read with a warning. */
static void frame_cut_block(struct framing *framing, uint64_t start)
{
    const struct source *source = &framing->recording->source;

    if (source->was_stopped) {
        framing->recording->whole_size = start;
        return;
    }
    warn_damage(framing->diagnostics,
                "%s: the recording is cut short; its last %" PRIu64 " bytes could not be checked",
                source_place(source, source->stream.size).text, source->stream.size - start);
    frame_items(framing, start, source->stream.size);
}

uint64_t check_header_block(struct item_reader *reader, uint64_t body, bool may_grow,
                            struct diagnostics *diagnostics)
{
    struct block block = check_block(reader, KYMO_STREAM_PREFIX_SIZE);

    if (block.state == BLOCK_WHOLE && block.end >= body)
        return block.end;
    if (block.state != BLOCK_CUT || !may_grow)
        fail_with(diagnostics, "%s: the header is %s", source_place(reader->source, body).text,
                  block.state == BLOCK_CUT ? "cut short" : "damaged: its checksum is wrong");
    return 0;
}

bool frame_blocks(struct framing *framing, uint64_t *next)
{
    const struct recording *recording = framing->recording;
    const struct source *source = &recording->source;

    for (struct block block; *next < source->stream.size; *next = block.end) {
        uint64_t start = *next;
        uint32_t expected = framing->last_block + 1;
        struct item first;

        if (read_item(framing->reader, start, &first) &&
            is_stream_prefix(recording->format, first)) {
            frame_items(framing, start, source->stream.size);
            return false;
        }
        block = check_block(framing->reader, start);
        if (block.state == BLOCK_CUT && recording->is_live)
            return true;
        if (block.state == BLOCK_WHOLE && is_own_block(framing, block)) {
            if (block.index != expected && !framing->after_damage) {
                if (!source->is_from_line)
                    warn_damage(framing->diagnostics,
                                "%s: block %" PRIu32 " is where block %" PRIu32 " should be",
                                source_place(source, start).text, block.index, expected);
                frame_gap(framing);
            }
            /* Skip a block that was already read, or its events would come twice. */
            if (block.index - expected > UINT32_MAX / 2)
                continue;
            if (!frame_items(framing, start, block.end))
                return false;
            framing->last_block = block.index;
            framing->after_damage = false;
            continue;
        }

        uint64_t resume = find_sync_record(framing->reader, start);

        if (block.state == BLOCK_CUT && (resume == 0 || resume > source->stream.size) &&
            !recording->metadata.process.has_totals && !framing->after_damage &&
            source->part == NULL) {
            frame_cut_block(framing, start);
            return false;
        }
        block.end = resume != 0 && resume <= source->stream.size ? resume : source->stream.size;
        warn_damage(framing->diagnostics, "%s: %" PRIu64 " damaged bytes are left out",
                    source_place(source, start).text, block.end - start);
        frame_gap(framing);
        framing->after_damage = true;
    }
    return true;
}

static void frame_kymo_stream(struct framing *framing, uint64_t body)
{
    const struct metadata *metadata = &framing->recording->metadata;
    const struct source *source = &framing->recording->source;
    uint64_t next = check_header_block(framing->reader, body, false, framing->diagnostics);

    if (next == 0 || !frame_blocks(framing, &next) || framing->after_damage)
        return;
    if (metadata->expects_totals && !metadata->process.has_totals)
        warn_damage(framing->diagnostics, "%s: the recording is cut short, and has no totals",
                    source_place(source, source->stream.size).text);
    else if (source->part != NULL && framing->last_block + 1 < source->part->checks.count)
        warn_damage(framing->diagnostics, "%s: the recording is cut short",
                    source_place(source, source->stream.size).text);
}

static bool is_text(struct item_reader *reader, uint64_t offset)
{
    const uint8_t *bytes;
    bool is_all_text = read_items(reader, offset, &bytes) != 0;

    for (uint32_t i = 0; is_all_text && i < reader->format.size; i++)
        is_all_text = (bytes[i] >= ' ' && bytes[i] <= '~') || bytes[i] == '\r' || bytes[i] == '\n';
    return is_all_text;
}

/* Console output after a raw stream would otherwise be taken for events. */
static uint64_t find_trailing_text(struct item_reader *reader, uint64_t body, uint64_t end)
{
    uint64_t start = end;

    while (start > body && is_text(reader, start - reader->format.size))
        start -= reader->format.size;
    /* One item in some thousands is all text by chance. */
    return end - start > reader->format.size || end != reader->source->stream.size ? start : end;
}

static void frame_rtems_stream(struct framing *framing, uint64_t body)
{
    struct recording *recording = framing->recording;
    const struct source *source = &recording->source;
    uint64_t whole = source->stream.size - (source->stream.size - body) % recording->format.size;
    uint64_t end = source->was_stopped ? whole : find_trailing_text(framing->reader, body, whole);

    if (!frame_items(framing, body, end))
        return;
    if (source->was_stopped) {
        recording->whole_size = whole;
        if (framing->processor != NO_INDEX) {
            recording->stopped_in_chunk = framing->processors[framing->processor].expected != 0;
            framing->processors[framing->processor].expected = 0;
        }
    } else if (source->first_line != 0 && framing->diagnostics->damaged) {
        /* The log's own warning has the cause and the line. */
        return;
    } else if (end != source->stream.size) {
        warn_damage(framing->diagnostics, "%s: %s", source_place(source, end).text,
                    end != whole ? "text follows the stream, and is left out"
                                 : "the stream is cut short inside an item");
        return;
    }
    for (uint32_t i = 0; i < recording->processor_count; i++)
        check_chunk_is_whole(framing, i, end);
}

void frame_stream(struct recording *recording, struct item_reader *reader, uint64_t body)
{
    struct framing framing;

    framing_init(&framing, recording, reader, reader->diagnostics);
    if (recording->is_kymo)
        frame_kymo_stream(&framing, body);
    else
        frame_rtems_stream(&framing, body);
    framing_finish(&framing);
    free(framing.processors);
}
