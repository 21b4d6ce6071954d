#include "host/export/report/report.h"

#include "cli/command.h"

static enum exit_status run(struct session *session, const struct options *options)
{
    if (!open_session(session, options) || !analyse_processes(session))
        return STATUS_NOTHING_USABLE;
    if (options->json)
        write_json_report(session->profile, session->diagnostics, SIZE_MAX, stdout);
    else
        write_text_report(session->profile, session->name, session->diagnostics, stdout);
    return STATUS_FINE;
}

const struct command report_command = {
    .name = "report",
    .summary = "Say which task held things up, where the time went and how it ended",
    .synopsis = "SOURCE [OPTION]...",
    .examples = "  # Count every run over 10 ms as a stall\n"
                "  kymo report server.kymo --stall 10ms\n"
                "  # A program that runs, hangs or was killed\n"
                "  kymo report pid:4242\n"
                "  # A dump in a console log, with function names\n"
                "  kymo report console.log -e firmware.elf\n"
                "  # The last two seconds, for a script\n"
                "  kymo report server.kymo --since -2s --json\n",
    .takes = TAKES(JSON) | TAKES_WATCHER | TAKES_CHECK | TAKES_RANGE | TAKES_NAMES | TAKES_SOURCE,
    .run = run,
};
