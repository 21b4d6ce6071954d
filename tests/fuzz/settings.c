/* What users type: the INI file, a server's address and the command line. Nothing is run. */
#include "cli/options.h"
#include "fuzz.h"
#include "host/decode/event_names.h"
#include "host/input/connect.h"

#include <getopt.h>

#define ARGUMENTS_MAX 16

static void parse_as_names(const uint8_t *bytes, size_t size)
{
    struct diagnostics diagnostics = {0};
    struct event_names names = {0};

    read_event_names(&names, as_file(bytes, size), &diagnostics);
    event_names_free(&names);
    diagnostics_free(&diagnostics);
}

/* Its lines are the arguments. */
static void parse_as_command_line(const struct command *command, char *text)
{
    char *arguments[ARGUMENTS_MAX + 1] = {"kymo"};
    struct options options;
    enum exit_status status;
    int count = 1;

    while (count < ARGUMENTS_MAX && text != NULL)
        arguments[count++] = strsep(&text, "\n");
    optind = 0;
    parse_options(command, count, arguments, &options, &status);
    options_free(&options);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const struct command *tried[] = {&report_command, &print_command, &convert_command,
                                     &save_command, &rtems_record_lttng_command};
    char *text = allocate(size + 1, 1);
    const char *host;
    const char *port;

    parse_as_names(bytes, size);
    if (split_address(memcpy(text, bytes, size), &host, &port) && (*host == '\0' || *port == '\0'))
        abort();
    parse_as_command_line(tried[size % COUNT_OF(tried)], memcpy(text, bytes, size));
    free(text);
    return 0;
}
