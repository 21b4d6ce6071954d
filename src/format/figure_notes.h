/* The notes of figures that frozen and live regions both give. Each is false if it does not fit. */
#ifndef KYMO_FORMAT_FIGURE_NOTES_H
#define KYMO_FORMAT_FIGURE_NOTES_H

#include "format/region_read.h"
#include "format/region_stream.h"

#define KYMO_NOTE_NUMBERS_MAX (7u + 3 * KYMO_FILLERS)

#define KYMO_PUT_NOTE(writer, ...)                                                                 \
    kymo_put_numbers_note(writer, (const uint64_t[]){__VA_ARGS__},                                 \
                          sizeof((const uint64_t[]){__VA_ARGS__}) / 8)

bool kymo_put_numbers_note(struct kymo_stream_writer *writer, const uint64_t *fields, size_t count);

bool kymo_put_long_pass(struct kymo_stream_writer *writer, const struct kymo_long_pass *pass,
                        bool is_open);

/* A slot that is free gives no note. */
bool kymo_put_holdup(struct kymo_stream_writer *writer, const struct kymo_region_view *view,
                     enum kymo_holdup_kind kind, uint32_t index);

bool kymo_put_floor(struct kymo_stream_writer *writer, enum kymo_holdup_kind kind,
                    struct kymo_holdup_summary summary);

#endif
