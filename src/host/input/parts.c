#include "host/input/parts.h"

#include "format/note.h"
#include "format/stream_writer.h"
#include "host/region/item_format.h"
#include "host/region/note_list.h"
#include "host/util/files.h"
#include "host/util/id_map.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PARTS_MAX 16384u

/* A stream opens with a header, which many share, and a block that names its process. */
#define OPENING_BLOCKS 2u

#define CONTENTS_NAME "kymo's contents"

/* In the header: the prefix and four numbers, the name, TOOLS, and the sync record. */
#define NAME_OFFSET (KYMO_STREAM_PREFIX_SIZE + 4 * (size_t)ITEM_SIZE_MAX)
#define NAME_SIZE (2 * (size_t)ITEM_SIZE_MAX)
#define HEADER_SIZE (NAME_OFFSET + NAME_SIZE + (1 + KYMO_SYNC_ITEMS) * (size_t)ITEM_SIZE_MAX)

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the contents are little-endian");

static const struct item_format contents_format = {ITEM_SIZE_MAX, false};

struct contents {
    part_list parts;
    /* The checksums of the part whose note comes next. */
    check_list checks;
    bool has_last_part;
    size_t note_size;
    size_t note_filled;
    uint8_t note[KYMO_NOTE_MAX + sizeof(uint64_t)];
};

struct joined_file {
    int descriptor;
    uint64_t size;
    struct diagnostics *diagnostics;
};

/* Writes the header of the contents into a buffer that has room for it. */
static struct kymo_stream_writer start_contents(uint8_t *buffer, size_t size)
{
    static const char tools[] = KYMO_TOOLS_PREFIX KYMO_RECORDING_VERSION;
    struct kymo_stream_writer writer = {.word_size = sizeof(uint64_t)};

    writer.next = buffer;
    writer.end = buffer + size;
    kymo_stream_put_prefix(&writer);
    kymo_stream_put(&writer, KYMO_EVENT_VERSION, KYMO_STREAM_VERSION);
    kymo_stream_put(&writer, KYMO_EVENT_PROCESSOR_MAXIMUM, 0);
    kymo_stream_put(&writer, KYMO_EVENT_PER_CPU_COUNT, 1);
    kymo_stream_put(&writer, KYMO_EVENT_FREQUENCY, 1);
    kymo_stream_put_bytes(&writer, KYMO_EVENT_BSP, CONTENTS_NAME, sizeof CONTENTS_NAME);
    kymo_stream_put_bytes(&writer, KYMO_EVENT_TOOLS, tools, sizeof tools);
    kymo_stream_sync(&writer);
    return writer;
}

/* Either the name or the header's checksum is enough, so damage to one of them loses nothing. */
bool has_contents(struct blob file)
{
    const size_t check = HEADER_SIZE - ITEM_SIZE_MAX;
    uint8_t expected[HEADER_SIZE];
    uint8_t found[HEADER_SIZE];

    start_contents(expected, sizeof expected);
    return file.size >= sizeof found &&
           read_at(file.descriptor, found, sizeof found, 0) == (ssize_t)sizeof found &&
           (memcmp(found + NAME_OFFSET, expected + NAME_OFFSET, NAME_SIZE) == 0 ||
            memcmp(found + check, expected + check, ITEM_SIZE_MAX) == 0);
}

static bool peek_item(struct blob_reader *reader, struct item_format format, uint64_t offset,
                      struct item *item)
{
    const uint8_t *bytes;

    if (blob_peek(reader, offset, format.size, &bytes) < format.size)
        return false;
    *item = item_at(format, bytes);
    return true;
}

static bool begins_stream(struct blob_reader *reader, uint64_t offset, struct item_format *format)
{
    const uint8_t *bytes;
    struct item first;

    return blob_peek(reader, offset, KYMO_STREAM_PREFIX_SIZE, &bytes) >= KYMO_STREAM_PREFIX_SIZE &&
           bytes[0] == bytes[3] && bytes[0] != 0 && find_format(bytes, format) &&
           peek_item(reader, *format, offset + KYMO_STREAM_PREFIX_SIZE, &first) &&
           first.word == KYMO_EVENT_VERSION;
}

/* Returns up to `most` block checksums of the stream at `offset`. The caller frees the items. */
static check_list read_block_checks(struct blob_reader *reader, uint64_t offset, uint64_t end,
                                    size_t most)
{
    check_list checks = {0};
    struct item_format format;
    struct item item;

    if (!begins_stream(reader, offset, &format))
        return checks;
    for (offset += KYMO_STREAM_PREFIX_SIZE; checks.count < most && offset + format.size <= end &&
                                            peek_item(reader, format, offset, &item);
         offset += format.size) {
        if (kymo_word_event(item.word) != KYMO_OWN_SYNC || item.data != KYMO_SYNC_MAGIC)
            continue;
        offset += (uint64_t)(KYMO_SYNC_ITEMS - 1) * format.size;
        if (peek_item(reader, format, offset, &item))
            *LIST_ADD(checks) = (uint32_t)item.data;
    }
    return checks;
}

static bool take_contents_note(struct contents *contents)
{
    struct kymo_note_parser parser = {contents->note, contents->note + contents->note_size, false};
    uint64_t kind = kymo_note_number(&parser);
    struct kymo_part_checks_note checks = {0};
    struct kymo_part_note note = {0};

    if (kind == KYMO_NOTE_PART_CHECKS)
        kymo_read_part_checks_note(&parser, &checks);
    for (size_t i = 0; i < checks.checks_count; i++)
        *LIST_ADD(contents->checks) = (uint32_t)checks.checks[i];
    if (kind != KYMO_NOTE_PART)
        return !parser.failed;

    struct part *part = LIST_ADD(contents->parts);

    kymo_read_part_note(&parser, &note);
    part->offset = note.offset;
    part->size = note.size;
    part->checks = contents->checks;
    contents->checks = (check_list){0};
    contents->has_last_part = note.parts_after == 0;
    return !parser.failed && part->checks.count >= OPENING_BLOCKS &&
           contents->parts.count <= PARTS_MAX;
}

static bool take_item(struct contents *contents, struct item item)
{
    if (kymo_word_event(item.word) == KYMO_OWN_NOTE) {
        contents->note_size = (size_t)item.data;
        contents->note_filled = 0;
        return item.data <= KYMO_NOTE_MAX;
    }
    if (kymo_word_event(item.word) != KYMO_OWN_NOTE_DATA ||
        contents->note_filled >= contents->note_size)
        return true;
    memcpy(contents->note + contents->note_filled, &item.data, sizeof item.data);
    contents->note_filled += sizeof item.data;
    return contents->note_filled < contents->note_size || take_contents_note(contents);
}

/* Returns the offset after the contents, or 0 if they are damaged. */
static uint64_t read_contents(struct blob_reader *reader, struct contents *contents)
{
    uint32_t check = KYMO_CHECK_START;
    uint64_t blocks = 0;
    struct item item;

    for (uint64_t offset = KYMO_STREAM_PREFIX_SIZE;
         peek_item(reader, contents_format, offset, &item); offset += contents_format.size) {
        if (item.word != KYMO_OWN_SYNC_CHECK) {
            check = kymo_check_item(check, item.word, item.data);
            if ((item.word == KYMO_OWN_SYNC_INDEX && item.data != blocks++) ||
                !take_item(contents, item))
                break;
        } else if (item.data != check) {
            break;
        } else if (contents->has_last_part) {
            return offset + contents_format.size;
        } else {
            check = KYMO_CHECK_START;
        }
    }
    return 0;
}

/* Checks that each part is where the contents say, and makes its offset count from byte 0. */
static bool are_in_place(struct blob_reader *reader, part_list parts, uint64_t start)
{
    uint64_t end = start;

    for (struct part *part = parts.items; part != NULL && part != parts.items + parts.count;
         part++) {
        check_list found = read_block_checks(reader, end, reader->blob.size, OPENING_BLOCKS);
        bool is_there = part->offset == end - start && part->size <= reader->blob.size - end &&
                        found.count == OPENING_BLOCKS &&
                        found.items[OPENING_BLOCKS - 1] == part->checks.items[OPENING_BLOCKS - 1];

        free(found.items);
        if (!is_there)
            return false;
        part->offset = end;
        end += part->size;
    }
    return end == reader->blob.size;
}

/* Finds each stream by its prefix. One is taken to end where the next begins. */
static part_list search_for_streams(struct blob_reader *reader)
{
    part_list found = {0};
    struct item_format format;

    for (uint64_t offset = 1; offset < reader->blob.size && found.count < PARTS_MAX; offset++) {
        if (!begins_stream(reader, offset, &format))
            continue;
        if (found.count != 0)
            found.items[found.count - 1].size = offset - found.items[found.count - 1].offset;
        *LIST_ADD(found) = (struct part){.offset = offset, .size = reader->blob.size - offset};
    }
    return found;
}

static size_t count_agreeing(check_list a, check_list b)
{
    size_t count = 0;

    for (size_t i = 0; i < a.count && i < b.count; i++)
        count += a.items[i] == b.items[i];
    return count;
}

/*
 * Matches each listed part to a found stream by its opening blocks, and drops parts with no match.
 * Damage may have duplicated a part's start, so the stream with the most matching blocks wins.
 */
static void place_listed(struct blob_reader *reader, part_list *listed, part_list found)
{
    struct id_map listed_by_check = {0};
    size_t *most_agreeing = allocate(listed->count, sizeof *most_agreeing);
    size_t kept = 0;

    for (size_t i = 0; i < listed->count; i++)
        id_map_put(&listed_by_check, listed->items[i].checks.items[OPENING_BLOCKS - 1], i);
    for (size_t i = 0; i < found.count; i++) {
        const struct part *place = &found.items[i];
        check_list checks =
            read_block_checks(reader, place->offset, place->offset + place->size, SIZE_MAX);
        uint32_t index = checks.count >= OPENING_BLOCKS
                             ? id_map_get(&listed_by_check, checks.items[OPENING_BLOCKS - 1])
                             : NO_INDEX;
        struct part *part = index != NO_INDEX ? &listed->items[index] : NULL;

        if (part != NULL && count_agreeing(checks, part->checks) > most_agreeing[index]) {
            most_agreeing[index] = count_agreeing(checks, part->checks);
            *part = (struct part){place->offset, place->size, part->checks};
        }
        free(checks.items);
    }
    for (size_t i = 0; i < listed->count; i++) {
        if (most_agreeing[i] != 0)
            listed->items[kept++] = listed->items[i];
        else
            free(listed->items[i].checks.items);
    }
    listed->count = kept;
    free(most_agreeing);
    id_map_free(&listed_by_check);
}

static void recover_listed(struct blob_reader *reader, part_list *listed)
{
    part_list found = search_for_streams(reader);
    size_t count = listed->count;

    place_listed(reader, listed, found);
    part_list_free(&found);
    if (listed->count != count)
        warn_damage(reader->diagnostics, "%zu of its %zu processes %s lost to damage or a cut",
                    count - listed->count, count, count - listed->count == 1 ? "is" : "are");
    else
        warn_damage(reader->diagnostics, "bytes are missing from it, or were added");
}

part_list find_parts(struct blob file, struct diagnostics *diagnostics)
{
    struct blob_reader *reader = blob_reader_open(file, diagnostics);
    struct contents contents = {0};
    uint64_t start = read_contents(reader, &contents);

    if (start == 0) {
        warn_damage(diagnostics,
                    "the list of its processes is damaged or cut short, so some may be missing");
        part_list_free(&contents.parts);
        contents.parts = search_for_streams(reader);
    } else if (!are_in_place(reader, contents.parts, start)) {
        recover_listed(reader, &contents.parts);
    }
    free(contents.checks.items);
    free(reader);
    return contents.parts;
}

void part_list_free(part_list *parts)
{
    for (size_t i = 0; i < parts->count; i++)
        free(parts->items[i].checks.items);
    free(parts->items);
    *parts = (part_list){0};
}

static bool append(struct joined_file *file, const uint8_t *bytes, size_t size)
{
    file->size += size;
    return write_at(file->descriptor, bytes, size, file->size - size) ||
           fail_with(file->diagnostics, "cannot write the recording: %s", strerror(errno));
}

static struct blob_reader *open_part(const struct stream_part *part,
                                     struct diagnostics *diagnostics)
{
    return blob_reader_open((struct blob){part->descriptor, part->offset + part->size},
                            diagnostics);
}

static bool note_checks(struct note_list *notes, const struct stream_part *part,
                        struct diagnostics *diagnostics)
{
    struct blob_reader *reader = open_part(part, diagnostics);
    check_list checks = read_block_checks(reader, part->offset, reader->blob.size, SIZE_MAX);

    for (size_t next = 0; next < checks.count;) {
        struct kymo_part_checks_note note = {0};

        while (note.checks_count < COUNT_OF(note.checks) && next < checks.count)
            note.checks[note.checks_count++] = checks.items[next++];
        ADD_STRUCT(notes, part_checks, &note);
    }
    free(checks.items);
    free(reader);
    return checks.count >= OPENING_BLOCKS ||
           fail_with(diagnostics, "a process's recording is not a whole stream");
}

static bool write_contents(struct joined_file *file, const struct stream_part *parts, size_t count)
{
    uint8_t buffer[BLOB_BUFFER_SIZE];
    struct kymo_stream_writer writer = start_contents(buffer, sizeof buffer);
    struct note_list notes = {0};
    uint64_t offset = 0;
    bool goes_on = true;

    for (size_t i = 0; goes_on && i < count; offset += parts[i++].size) {
        goes_on = note_checks(&notes, &parts[i], file->diagnostics);
        ADD_NOTE(&notes, part, .offset = offset, .size = parts[i].size,
                 .parts_after = count - 1 - i);
    }
    for (bool is_done = false; goes_on && !is_done; writer.next = buffer) {
        is_done = write_notes(&notes, &writer);
        kymo_stream_sync(&writer);
        goes_on = append(file, buffer, (size_t)(writer.next - buffer));
    }
    note_list_free(&notes);
    return goes_on;
}

static bool copy_part(struct joined_file *file, const struct stream_part *part)
{
    struct blob_reader *reader = open_part(part, file->diagnostics);
    uint64_t offset = part->offset;
    const uint8_t *bytes;

    for (size_t size; (size = blob_peek(reader, offset, 1, &bytes)) != 0; offset += size)
        append(file, bytes, size);
    free(reader);
    return file->diagnostics->error == NULL;
}

bool join_streams(const struct stream_part *parts, size_t count, int descriptor, uint64_t *size,
                  struct diagnostics *diagnostics)
{
    struct joined_file file = {descriptor, 0, diagnostics};
    bool goes_on = count == 0 ? fail_with(diagnostics, "no process was recorded")
                              : count == 1 || write_contents(&file, parts, count);

    for (size_t i = 0; goes_on && i < count; i++)
        goes_on = copy_part(&file, &parts[i]);
    *size = file.size;
    return goes_on;
}
