#include "host/export/report.h"

#include "cli/command.h"

static enum exit_status run(struct subject *subject, const struct options *options)
{
    if (!open_subject(subject, options) || !walk_events(subject, NULL, NULL))
        return STATUS_NOTHING_USABLE;
    analysis_finish(subject->analysis);
    (options->json ? write_json_report : write_text_report)(subject, stdout);
    return options->fail_on_stall && analysis_findings(subject->analysis)->stall_count != 0
               ? STATUS_STALLED
               : STATUS_FINE;
}

const struct command report_command = {
    .name = "report",
    .summary = "Say which task held things up, where the time went and how it ended",
    .synopsis = "SOURCE [OPTION]...",
    .examples = "  kymo report server.kymo --stall 10ms\n"
                "  kymo report console.log -e firmware.elf\n",
    .takes = TAKES(JSON) | TAKES_WATCHER | TAKES(FAIL_ON_STALL) | TAKES_NAMES | TAKES_SOURCE,
    .run = run,
};
