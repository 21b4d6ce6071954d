#include "cli/command.h"
#include "host/export/process_list.h"

static enum exit_status run(struct session *session, const struct options *options)
{
    write_process_list(options->json, stdout, session->diagnostics);
    return STATUS_FINE;
}

const struct command ps_command = {
    .name = "ps",
    .summary = "List this user's programs that record with kymo, alive or dead",
    .synopsis = "[--json]",
    .examples = "  # Each program, and what it is running now\n"
                "  kymo ps\n"
                "  # The same for a script, with each one's source\n"
                "  kymo ps --json\n",
    .takes = TAKES(JSON),
    .source_use = SOURCE_NONE,
    .run = run,
};
