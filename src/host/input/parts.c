#include "host/input/parts.h"

#include "host/input/contents.h"
#include "host/region/note_list.h"
#include "host/util/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

struct joined_file {
    int descriptor;
    uint64_t size;
    struct diagnostics *diagnostics;
};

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
