/* The notes of figures that frozen and live regions both give. Each is false if it does not fit. */
#ifndef KYMO_FORMAT_FIGURE_NOTES_H
#define KYMO_FORMAT_FIGURE_NOTES_H

#include "format/note_table.h"
#include "format/region_read.h"
#include "format/region_stream.h"

/* Writes a struct kymo_NAME_note to the stream. */
#define KYMO_PUT_STRUCT(writer, name, note)                                                        \
    __extension__({                                                                                \
        uint8_t bytes[KYMO_NOTE_SIZE(name)];                                                       \
                                                                                                   \
        kymo_stream_put_note(writer, bytes,                                                        \
                             (size_t)(kymo_put_##name##_note(bytes, note) - bytes));               \
    })

/* The same for the note that has these designated fields. */
#define KYMO_PUT_NOTE(writer, name, ...)                                                           \
    KYMO_PUT_STRUCT(writer, name, (&(const struct kymo_##name##_note){__VA_ARGS__}))

bool kymo_put_long_pass(struct kymo_stream_writer *writer, const struct kymo_long_pass *pass,
                        bool is_open);

/* A slot that is free gives no note. */
bool kymo_put_holdup(struct kymo_stream_writer *writer, const struct kymo_region_view *view,
                     enum kymo_holdup_kind kind, uint32_t index);

bool kymo_put_floor(struct kymo_stream_writer *writer, enum kymo_holdup_kind kind,
                    struct kymo_holdup_summary summary);

#endif
