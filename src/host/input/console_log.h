/* From a console log, in whatever form it was saved, to the stream of one dump. */
#ifndef KYMO_HOST_INPUT_CONSOLE_LOG_H
#define KYMO_HOST_INPUT_CONSOLE_LOG_H

#include "host/input/source.h"

/* Also gives the line where the dump begins. The blob is a closed one after an error. */
struct blob read_console_log(struct blob text, const struct source_choice *choice, bool may_be_cut,
                             uint64_t *first_line, struct diagnostics *diagnostics);

#endif
