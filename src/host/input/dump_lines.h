/* Sorts a dump's digits from the prefixes, suffixes and other output around them. */
#ifndef KYMO_HOST_INPUT_DUMP_LINES_H
#define KYMO_HOST_INPUT_DUMP_LINES_H

#include "host/input/dump_finder.h"
#include "host/input/line_joiner.h"

/* The size that most of the dump's digits come in. */
size_t find_usual_width(struct log_text *log, const struct dump *dump);

/* Gives the dump to `payload`. Returns whether it has a proper end. */
bool read_dump_lines(struct log_text *log, const struct dump *dump, struct layout layout,
                     struct payload *payload);

#endif
