/* Finds the dumps in a console log, by their markers or by how their Base64 begins. */
#ifndef KYMO_HOST_INPUT_DUMP_FINDER_H
#define KYMO_HOST_INPUT_DUMP_FINDER_H

#include "host/input/log_text.h"

struct dump {
    /* The line of its marker, or else of its first digits. */
    uint64_t line;
    bool has_begin_marker;
    bool has_end_marker;
    /* False if its first line is lost. Then the next five are not known. */
    bool has_start;
    bool is_compressed;
    struct log_position start;
    /* Where the first digit is in that part, and how many of its word's digits are not the dump's.
     */
    size_t start_offset;
    size_t glued;
    /* The first part that is not the dump's. */
    struct log_position end;
};

struct dump_count {
    uint64_t dumps;
    uint64_t lines;
    /* The line of a last marker that no Base64 follows, or 0. */
    uint64_t empty_marker_line;
};

/* Gives dump number `wanted`, counted from 1, or with 0 the last, if there is one. */
struct dump_count find_dump(struct log_text *log, uint64_t wanted, struct dump *dump);

static inline bool is_before(struct log_position a, struct log_position b)
{
    return a.line.offset != b.line.offset ? a.line.offset < b.line.offset : a.column < b.column;
}

#endif
