/* Notes that the command adds to a process's stream, for what only an outsider can know. */
#ifndef KYMO_HOST_REGION_NOTE_LIST_H
#define KYMO_HOST_REGION_NOTE_LIST_H

#include "format/note.h"
#include "format/stream_writer.h"
#include "host/util/memory.h"

struct made_note {
    uint8_t *bytes;
    size_t size;
};

/* It starts as zeros. */
struct note_list {
    LIST(struct made_note) notes;
    size_t written;
};

/* A note of these numbers, the first of which is its kind. */
#define ADD_NOTE(list, ...)                                                                        \
    add_note(list, (const uint64_t[]){__VA_ARGS__}, sizeof((const uint64_t[]){__VA_ARGS__}) / 8)

void add_note(struct note_list *list, const uint64_t *numbers, size_t count);

/* Copies a note that is already encoded. */
void add_made_note(struct note_list *list, const uint8_t *bytes, size_t size);

/* A warning for every report of the recording. */
void note_remark(struct note_list *list, const char *format, ...) PRINTF_LIKE(2, 3);

/* Adds a string to the latest note, cut to what a note holds. */
void add_note_text(struct note_list *list, const char *text);

/* Writes those that are not yet written. False if the buffer is full first; call it again. */
bool write_notes(struct note_list *list, struct kymo_stream_writer *writer);

/* Adds copies of those that are not yet written. */
void append_notes(struct note_list *list, const struct note_list *more);
void note_list_free(struct note_list *list);

#endif
