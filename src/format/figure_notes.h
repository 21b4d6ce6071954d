/* The notes of figures that frozen and live regions both give. Each is false if it does not fit. */
#ifndef KYMO_FORMAT_FIGURE_NOTES_H
#define KYMO_FORMAT_FIGURE_NOTES_H

#include "format/note_table.h"
#include "format/region_read.h"
#include "format/region_stream.h"

/* Writes a union kymo_NAME_words. */
#define KYMO_PUT_WORDS(writer, note) kymo_put_numbers_note(writer, (note).words, sizeof(note) / 8)

/* The same for the note of that kind which has these designated fields. */
#define KYMO_PUT_NOTE(writer, name, kind, ...)                                                     \
    KYMO_PUT_WORDS(writer, ((const union kymo_##name##_words){{kind, __VA_ARGS__}}))

bool kymo_put_numbers_note(struct kymo_stream_writer *writer, const uint64_t *words, size_t count);

bool kymo_put_long_pass(struct kymo_stream_writer *writer, const struct kymo_long_pass *pass,
                        bool is_open);

/* A slot that is free gives no note. */
bool kymo_put_holdup(struct kymo_stream_writer *writer, const struct kymo_region_view *view,
                     enum kymo_holdup_kind kind, uint32_t index);

bool kymo_put_floor(struct kymo_stream_writer *writer, enum kymo_holdup_kind kind,
                    struct kymo_holdup_summary summary);

#endif
