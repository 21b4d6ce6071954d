/* The lines of a text file in UTF-8, UTF-16 or UTF-32, with any line ending. */
#ifndef KYMO_HOST_INPUT_TEXT_LINES_H
#define KYMO_HOST_INPUT_TEXT_LINES_H

#include "host/util/blob.h"

#define LINE_SIZE_MAX (16u << 20)

struct text_position {
    uint64_t offset;
    /* As an editor counts: a carriage return alone counts only in a file with no line feeds. */
    uint64_t line;
};

struct text_lines {
    struct blob_reader *reader;
    /* Bytes in a code unit. */
    unsigned unit;
    bool big_endian;
    bool counts_returns;
    /* Where the line in `text` began, and where the next does. The caller may set `next`. */
    struct text_position current;
    struct text_position next;
    /* UTF-8, or the file's own bytes, with no zero byte but the one after `text.count`. */
    LIST(char) text;
    /* The file ends in that line. */
    bool is_unfinished;
};

void text_lines_open(struct text_lines *lines, struct blob blob, struct diagnostics *diagnostics);
void text_lines_close(struct text_lines *lines);

/* False at the end, and at an error. */
bool text_lines_next(struct text_lines *lines);

#endif
