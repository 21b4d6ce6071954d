#include "cli/command.h"
#include "host/export/listing.h"

static enum exit_status run(struct session *session, const struct options *options)
{
    struct event_filter filter;

    if (!open_session(session, options))
        return STATUS_NOTHING_USABLE;

    enum exit_status status = STATUS_USAGE;

    if (event_filter_init(&filter, session, &options->choice))
        status =
            write_listing(&filter, options->json, stdout) ? STATUS_FINE : STATUS_NOTHING_USABLE;
    event_filter_free(&filter);
    return status;
}

const struct command print_command = {
    .name = "print",
    .summary = "List the events in time order",
    .synopsis = "SOURCE [OPTION]...",
    .examples = "  # The last 5 ms before a crash\n"
                "  kymo print console.log --since -5ms\n"
                "  # All that one task did\n"
                "  kymo print server.kymo --task parser\n"
                "  # Some kinds of event, as a JSON object a line\n"
                "  kymo print server.kymo --event 'USER_*,LINE' --json\n",
    .takes = TAKES(JSON) | TAKES_RANGE | TAKES(TASK) | TAKES(EVENT) | TAKES_NAMES | TAKES_WATCHER |
             TAKES_SOURCE,
    .run = run,
};
