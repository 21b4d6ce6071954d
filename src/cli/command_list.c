#include "cli/command.h"

const struct command *const commands[] = {&run_program_command,
                                          &report_command,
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
