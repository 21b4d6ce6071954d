/* Reading a command line. */
#ifndef KYMO_CLI_OPTIONS_H
#define KYMO_CLI_OPTIONS_H

#include "cli/command.h"

/* False if the command is not to run, with the status to exit with. */
bool parse_options(const struct command *command, int count, char **arguments,
                   struct options *options, enum exit_status *status);

void options_free(struct options *options);

#endif
