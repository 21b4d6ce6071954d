/* Turns a console log into the stream of one of its dumps. dump.h describes the stages. */
#ifndef KYMO_HOST_INPUT_CONSOLE_LOG_H
#define KYMO_HOST_INPUT_CONSOLE_LOG_H

#include "host/input/source.h"

/* Also gives the line where the dump begins. Close the blob either way. */
struct blob read_console_log(struct blob text, const struct source_choice *choice, bool may_be_cut,
                             uint64_t *first_line, struct diagnostics *diagnostics);

#endif
