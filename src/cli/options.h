/* The command line: the table of options, and the parser, help and completion that read it. */
#ifndef KYMO_CLI_OPTIONS_H
#define KYMO_CLI_OPTIONS_H

#include "cli/command.h"

#include <stdio.h>

struct known_option {
    const char *name;
    char letter;
    /* The value's name, or NULL for a flag. It is in brackets if the value is optional. */
    const char *value;
    const char *help;
};

/* The man page is also made from this. A value named FILE or PATH is completed as a file. */
extern const struct known_option known_options[OPTION_COUNT];

static inline bool takes_option(const struct command *command, int id)
{
    return (command->takes >> id & 1) != 0;
}

static inline bool needs_value(const struct known_option *option)
{
    return option->value != NULL && option->value[0] != '[';
}

/* Returns a text such as "-o, --output PATH", which the caller frees. */
char *option_form(const struct known_option *option);

/* False if the command is not to run. `status` is then the status to exit with. */
bool parse_options(const struct command *command, int count, char **arguments,
                   struct options *options, enum exit_status *status);
void options_free(struct options *options);

void print_overview(FILE *out);
void print_command_help(const struct command *command);

/*
 * Serves `kymo __complete WORD...`, which the scripts in packaging/ call. `words` follow "kymo",
 * and the last is being typed. Prints a line for each word that it may become, with a tab and a
 * description. A last line says what the shell is to add: "nothing", "files", or "command N" if
 * another program's command line starts at words[N].
 */
void print_completions(int count, char **words);

#endif
