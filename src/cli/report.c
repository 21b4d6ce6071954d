#include "host/export/report/report.h"

#include "cli/command.h"

static bool check(struct options *options)
{
    return options->source_count != 0 ||
           usage_error("report needs a source: a file, -, pid:N or tcp://HOST:PORT");
}

static enum exit_status sum_sources(struct session *session, const struct options *options)
{
    struct fleet fleet = {.threshold_ns = options->stall_ns};
    enum exit_status status = STATUS_FINE;
    bool has_any = false;

    session->name = "report";
    for (size_t i = 0; i < options->source_count; i++) {
        read_into_fleet(&fleet, options, i, options->fail_on_stall ? &status : NULL,
                        session->diagnostics);
        if (fleet.recordings.items[i].error != NULL)
            warn_user(session->diagnostics, "%s is left out: %s", options->sources[i],
                      fleet.recordings.items[i].error);
        has_any |= fleet.recordings.items[i].error == NULL;
    }
    fleet_sort(&fleet);
    if (!has_any)
        fail_with(session->diagnostics, "none of the sources could be read");
    else if (options->json)
        write_fleet_json(&fleet, session->diagnostics, stdout);
    else
        write_fleet_text(&fleet, stdout);
    fleet_free(&fleet);
    return status;
}

static enum exit_status run(struct session *session, const struct options *options)
{
    if (options->source_count > 1)
        return sum_sources(session, options);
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
    .synopsis = "SOURCE... [OPTION]...",
    .examples = "  # Count every run over 10 ms as a stall\n"
                "  kymo report server.kymo --stall 10ms\n"
                "  # A program that runs, hangs or was killed\n"
                "  kymo report pid:4242\n"
                "  # A dump in a console log, with function names\n"
                "  kymo report console.log -e firmware.elf\n"
                "  # The groups of stalls of many hosts, summed\n"
                "  kymo report server.kymo next.kymo\n"
                "  # The last two seconds, for a script\n"
                "  kymo report server.kymo --since -2s --json\n",
    .takes = TAKES(JSON) | TAKES_WATCHER | TAKES_CHECK | TAKES_RANGE | TAKES_NAMES | TAKES_SOURCE,
    .source_use = SOURCE_MANY,
    .check = check,
    .run = run,
};
