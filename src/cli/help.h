/* What --help prints. */
#ifndef KYMO_CLI_HELP_H
#define KYMO_CLI_HELP_H

#include "cli/command.h"

#include <stdio.h>

void print_overview(FILE *out);
void print_command_help(const struct command *command);

#endif
