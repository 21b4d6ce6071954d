#include "cli/command.h"
#include "host/export/output.h"
#include "host/util/table.h"

#include <unistd.h>

static bool check(struct options *options)
{
    if (options->output == NULL || options->output[0] == '\0' || strcmp(options->output, "-") == 0)
        return usage_error("save needs -o with the file to write");
    return true;
}

static enum exit_status run(struct session *session, const struct options *options)
{
    struct options receiving = *options;
    int file = saved_stream_begin(options->output, options->source, session->diagnostics);

    /* A capture is written straight to the output's file system, as TMPDIR may be too small. */
    receiving.source_choice.capture_file = &file;

    bool is_open = file >= 0 && open_session(session, &receiving);

    if (!saved_stream_end(is_open ? session->recording : NULL))
        return STATUS_NOTHING_USABLE;
    if (isatty(STDERR_FILENO))
        print_line(stderr, "Saved %s events, with %s lost, to %s",
                   count_text(session->recording->events).text,
                   count_text(session->recording->lost).text, options->output);
    return STATUS_FINE;
}

const struct command save_command = {
    .name = "save",
    .summary = "Keep a process's recording, or the stream of a server or a log, as a file",
    .synopsis = "SOURCE -o FILE [OPTION]...",
    .examples = "  # What a process has recorded so far\n"
                "  kymo save pid:4242 -o server.kymo\n"
                "  # All that it records until it ends, with the stacks of its stalls\n"
                "  kymo save pid:4242 -o server.kymo --follow\n"
                "  # Ten seconds from a record server\n"
                "  kymo save tcp://board:1234 -o board.kymo --duration 10s\n",
    .takes = TAKES(OUTPUT) | TAKES(FOLLOW) | TAKES(ELF) | TAKES_WATCHER | TAKES_SOURCE,
    .check = check,
    .run = run,
};
