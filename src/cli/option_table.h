/* Every option. The parser, the help, the man page and the shells' completion all read this. */
#ifndef KYMO_CLI_OPTION_TABLE_H
#define KYMO_CLI_OPTION_TABLE_H

#include "cli/command.h"

struct known_option {
    const char *name;
    char letter;
    /* NULL for a flag. In brackets if it may be left out. A FILE or PATH is completed as one. */
    const char *value;
    const char *help;
};

extern const struct known_option known_options[OPTION_COUNT];

static inline bool takes_option(const struct command *command, int id)
{
    return (command->takes >> id & 1) != 0;
}

static inline bool needs_value(const struct known_option *option)
{
    return option->value != NULL && option->value[0] != '[';
}

/* "-o, --output PATH". The caller frees it. */
char *option_form(const struct known_option *option);

#endif
