/* The command line of RTEMS's converter. */
#include "cli/command.h"
#include "host/decode/event_names.h"
#include "host/export/ctf/ctf.h"

#include <stdlib.h>

static bool check(struct options *options)
{
    const char *host = options->host != NULL ? options->host : "127.0.0.1";
    bool is_ipv6 = strchr(host, ':') != NULL && host[0] != '[';

    if (options->is_log && options->is_encoded)
        return usage_error("option -t cannot be used with -b or -z");
    options->source_choice.prefers_first_dump = true;
    if (options->source == NULL) {
        options->source = options->made_source =
            format_text("tcp://%s%s%s:%u", is_ipv6 ? "[" : "", host, is_ipv6 ? "]" : "",
                        options->port != 0 ? (unsigned)options->port : 1234);
    }
    return true;
}

static enum exit_status run(struct session *session, const struct options *options)
{
    if (options->wants_defaults) {
        print_default_names(stdout);
        return STATUS_FINE;
    }

    const struct trace_place place = {options->output != NULL ? options->output : ".", true};
    bool done = may_write_trace(place, session->diagnostics) && open_session(session, options) &&
                write_ctf(session, place);

    return done ? STATUS_FINE : STATUS_NOTHING_USABLE;
}

const struct command rtems_record_lttng_command = {
    .name = "rtems-record-lttng",
    .summary = "Convert to CTF with the options of RTEMS's own tool",
    .synopsis = "[OPTION]... [INPUT-FILE]",
    .examples = "  # The first 100,000 bytes from a record server\n"
                "  kymo rtems-record-lttng -e application.exe -H board -p 1234 -l 100000\n"
                "  # The dump in a console log\n"
                "  kymo rtems-record-lttng -e application.exe -t console.log -o ctf-folder\n",
    .takes = TAKES(HOST) | TAKES(PORT) | TAKES(LIMIT) | TAKES(LOG) | TAKES(BASE64) | TAKES(ZLIB) |
             TAKES(DEFAULTS) | TAKES(OUTPUT) | TAKES(DUMP) | TAKES_NAMES,
    .source_use = SOURCE_OPTIONAL,
    .check = check,
    .run = run,
};
