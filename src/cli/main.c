#include "cli/options.h"

static int unknown_command(const char *name)
{
    usage_error("there is no command \"%s\"", name);
    return STATUS_USAGE;
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "help") == 0 || strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static int help(int count, char **topics)
{
    if (count > 1) {
        usage_error("help takes one command, but \"%s\" follows \"%s\"", topics[1], topics[0]);
        return STATUS_USAGE;
    }
    if (count == 0 || asks_for_help(topics[0])) {
        print_overview(stdout);
        return (int)finish_printing();
    }

    const struct command *command = find_command(topics[0]);

    if (command == NULL)
        return unknown_command(topics[0]);
    print_command_help(command);
    return (int)finish_printing();
}

int main(int count, char **arguments)
{
    if (count > 0 && strcmp(basename(arguments[0]), rtems_record_lttng_command.name) == 0)
        return run_command(&rtems_record_lttng_command, count, arguments);
    if (count < 2) {
        print_overview(stderr);
        return STATUS_USAGE;
    }
    if (asks_for_help(arguments[1]))
        return help(count - 2, arguments + 2);
    if (strcmp(arguments[1], "--version") == 0) {
        puts("kymo " KYMO_VERSION);
        return (int)finish_printing();
    }
    if (strcmp(arguments[1], "__complete") == 0 && count > 2) {
        print_completions(count - 2, arguments + 2);
        return STATUS_FINE;
    }

    const struct command *command = find_command(arguments[1]);

    return command != NULL ? run_command(command, count - 1, arguments + 1)
                           : unknown_command(arguments[1]);
}
