/* A console log as parts of lines and dump markers, without what terminals and loggers add. */
#ifndef KYMO_HOST_INPUT_LOG_TEXT_H
#define KYMO_HOST_INPUT_LOG_TEXT_H

#include "host/input/text_lines.h"

enum log_part_kind {
    PART_TEXT,
    PART_BEGIN,
    PART_END
};

struct log_position {
    struct text_position line;
    size_t column;
};

struct log_part {
    enum log_part_kind kind;
    struct log_position position;
    /* Valid until the next part is read. */
    const char *text;
    size_t size;
};

struct log_text {
    struct text_lines lines;
    bool has_line;
    size_t column;
};

/* False at the end, and at an error. */
bool log_next_part(struct log_text *log, struct log_part *part);

/* Makes the part at `position` the next. */
void log_seek(struct log_text *log, struct log_position position);

#endif
