/* Parses the values of options. Each take_ function returns false after usage_error. */
#ifndef KYMO_CLI_OPTION_VALUES_H
#define KYMO_CLI_OPTION_VALUES_H

#include "cli/command.h"

bool take_option(enum option_id id, const char *value, struct options *options);

/* A bit for each class of --events, or 0 unless all of the text is their names. */
unsigned parse_classes(const char *text);

/* Parses --events. It may consume the first of `rest`, and then moves getopt past it. */
bool take_classes(const char *value, char **rest, struct options *options);

#endif
