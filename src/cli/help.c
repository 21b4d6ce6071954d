/* The list of commands, and what --help prints about them. */
#include "cli/options.h"
#include "host/util/table.h"

#include <stdlib.h>

const struct command *const commands[] = {&run_program_command,
                                          &attach_command,
                                          &report_command,
                                          &diff_command,
                                          &print_command,
                                          &convert_command,
                                          &save_command,
                                          &ps_command,
                                          &top_command,
                                          &metrics_command,
                                          &clean_command,
                                          &rtems_record_lttng_command,
                                          NULL};

const struct command *find_command(const char *name)
{
    const struct command *const *each = commands;

    while (*each != NULL && strcmp((*each)->name, name) != 0)
        each++;
    return *each;
}

void print_overview(FILE *out)
{
    fputs("Usage: kymo COMMAND [SOURCE] [OPTION]...\n"
          "       kymo help [COMMAND]\n"
          "       kymo --version\n\nCommands:\n",
          out);
    for (const struct command *const *each = commands; *each != NULL; each++)
        fprintf(out, "  %-19s %s\n", (*each)->name, (*each)->summary);
    fputs(
        "\nSOURCE is a .kymo recording, a core file, an RTEMS record stream, a console log with a\n"
        "dump in it, - for standard input, pid:N, tcp://HOST:PORT, or gdb://HOST:PORT with -e.\n"
        "\nExit status: 0 fine, 1 nothing usable, 2 usage, 3 the input is damaged and what could\n"
        "be read was written, 4 a stall with --fail-on-stall, which gives 1 if no loop was "
        "watched.\n"
        "\n'kymo help COMMAND' has a command's options and examples, and 'man kymo' has the "
        "rest.\n",
        out);
}

void print_command_help(const struct command *command)
{
    struct table table = {.alignments = "ll"};

    printf("Usage: kymo %s %s\n\n%s.\n\nOptions:\n", command->name, command->synopsis,
           command->summary);
    for (int id = 0; id < OPTION_COUNT; id++) {
        if (!takes_option(command, id))
            continue;

        const struct known_option *option = &known_options[id];
        char *form = option_form(option);
        char *lined_up = format_text("%s%s", option->letter != 0 ? "" : "    ", form);

        table_add(&table, lined_up);
        table_add(&table, option->help);
        free(lined_up);
        free(form);
    }
    table_print(&table, stdout);
    printf("\nExamples:\n%s", command->examples);
}
