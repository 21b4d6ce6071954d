/* Notes that the command adds to a process's stream, for facts that the process cannot know. */
#ifndef KYMO_HOST_REGION_NOTE_LIST_H
#define KYMO_HOST_REGION_NOTE_LIST_H

#include "format/note_table.h"
#include "format/stream_writer.h"
#include "host/util/text.h"

struct encoded_note {
    uint8_t *bytes;
    size_t size;
};

/* It starts as zeros. */
struct note_list {
    LIST(struct encoded_note) notes;
    size_t written;
};

/* Copies a note that is already encoded. */
void add_encoded_note(struct note_list *list, const uint8_t *bytes, size_t size);

/* Encodes and adds a note. `name` selects the type of its struct. */
#define ADD_STRUCT(list, name, note)                                                               \
    do {                                                                                           \
        uint8_t encoded[KYMO_NOTE_SIZE(name)];                                                     \
                                                                                                   \
        add_encoded_note(list, encoded,                                                            \
                         (size_t)(kymo_put_##name##_note(encoded, note) - encoded));               \
    } while (false)

/* Like ADD_STRUCT, but takes the struct's fields as designated initialisers. */
#define ADD_NOTE(list, name, ...)                                                                  \
    ADD_STRUCT(list, name, (&(const struct kymo_##name##_note){__VA_ARGS__}))

/* The field for a text, which may be NULL. */
static inline struct kymo_text_field text_field(const char *text)
{
    return kymo_text_of(text != NULL ? text : "", KYMO_NOTE_MAX);
}

/* The text of a field, as valid UTF-8. The caller frees it. */
static inline char *note_text(struct kymo_text_field field)
{
    return text_from_bytes(field.bytes, field.size);
}

/* Adds a warning for every report of the recording. */
void note_remark(struct note_list *list, const char *format, ...) PRINTF_LIKE(2, 3);

/* Writes the remaining notes. Returns false if the buffer fills; flush it and call again. */
bool write_notes(struct note_list *list, struct kymo_stream_writer *writer);

/* Appends copies of the notes in `more` that are not yet written. */
void append_notes(struct note_list *list, const struct note_list *more);
void note_list_free(struct note_list *list);

#endif
