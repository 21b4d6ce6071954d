#include "cli/command.h"

#include <stdio.h>

static const struct command *const commands[] = {&run_program_command, &report_command,
                                                 &print_command,       &convert_command,
                                                 &save_command,        &ps_command,
                                                 &top_command,         &metrics_command,
                                                 &clean_command,       &rtems_record_lttng_command};

static void print_help(FILE *out)
{
    fputs("Usage: kymo COMMAND [SOURCE] [OPTION]...\n\nCommands:\n", out);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-19s %s\n", commands[i]->name, commands[i]->summary);
    fputs(
        "\nSOURCE is a .kymo recording, an RTEMS record stream, a console log with a dump in it,\n"
        "- for standard input, pid:N or tcp://HOST:PORT. 'kymo COMMAND --help' has the options.\n"
        "\nExit status: 0 fine, 1 nothing usable, 2 usage, 3 the input is damaged and what could\n"
        "be read was written, 4 a stall with --fail-on-stall.\n",
        out);
}

int main(int count, char **arguments)
{
    if (count > 0 && strcmp(basename(arguments[0]), rtems_record_lttng_command.name) == 0)
        return run_command(&rtems_record_lttng_command, count, arguments);
    if (count < 2) {
        print_help(stderr);
        return STATUS_USAGE;
    }
    if (strcmp(arguments[1], "--help") == 0 || strcmp(arguments[1], "-h") == 0 ||
        strcmp(arguments[1], "help") == 0) {
        print_help(stdout);
        return STATUS_FINE;
    }
    if (strcmp(arguments[1], "--version") == 0) {
        puts("kymo " KYMO_VERSION);
        return STATUS_FINE;
    }
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (strcmp(arguments[1], commands[i]->name) == 0)
            return run_command(commands[i], count - 1, arguments + 1);
    }
    usage_error("there is no command \"%s\"", arguments[1]);
    return STATUS_USAGE;
}
