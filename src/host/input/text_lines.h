/* Reads a text file line by line. It is UTF-8, unless a byte-order mark says UTF-16 or UTF-32. */
#ifndef KYMO_HOST_INPUT_TEXT_LINES_H
#define KYMO_HOST_INPUT_TEXT_LINES_H

#include "host/util/files.h"

struct text_position {
    uint64_t offset;
    /* A carriage return alone counts as a line ending only in a file that has no line feeds. */
    uint64_t line;
};

struct text_lines {
    /* The file as UTF-8, or a closed blob if it needed no conversion. */
    struct blob converted;
    struct blob_reader *reader;
    bool counts_returns;
    /* Where the line in `text` begins, and where the next one does. Set `next` to seek. */
    struct text_position current;
    struct text_position next;
    /* The line as a C string, without its ending and without any zero bytes that it had. */
    LIST(char) text;
};

/* Close the lines even if this leaves an error. */
void text_lines_open(struct text_lines *lines, struct blob file, struct diagnostics *diagnostics);
void text_lines_close(struct text_lines *lines);

/* Returns false at the end of the file, and after an error. */
bool text_lines_next(struct text_lines *lines);

#endif
