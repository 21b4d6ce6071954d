#include "cli/watching.h"
#include "format/environment.h"
#include "host/export/metrics/server.h"

#include <stdlib.h>

/* This is global because finish needs it for the exit status. */
static struct run_outcome outcome;

/* Check the variables here, since the program may have nowhere to report a bad value. */
static bool check_environment(void)
{
    const char *items = getenv(KYMO_RING_ITEMS_VARIABLE);
    const char *dump = getenv(KYMO_CRASH_DUMP_VARIABLE);
    const char *address = getenv(KYMO_LISTEN_VARIABLE);

    if (!kymo_parse_ring_items(items, &(size_t){0}))
        return usage_error(KYMO_BAD_RING_ITEMS, items, KYMO_RING_ITEMS_MIN, KYMO_RING_ITEMS_MAX);
    if (!kymo_is_crash_dump(dump))
        return usage_error(KYMO_BAD_CRASH_DUMP, dump);
    return address == NULL || address[0] == '\0' ||
           parse_listen_address(address, &(union listen_address){0}) ||
           usage_error(KYMO_LISTEN_VARIABLE " is \"%.60s\"; it must be " KYMO_ADDRESS_FORMS,
                       address);
}

static bool check(struct options *options)
{
    if (options->source_count == 0)
        return usage_error("run needs a command, as in: kymo run -- redis-server");
    if (options->output != NULL &&
        (options->output[0] == '\0' || strcmp(options->output, "-") == 0))
        return usage_error("run needs a file after -o, since standard output is the command's");
    if (options->keeps_all_events && options->output == NULL)
        return usage_error("--all-events needs -o with the file to keep them in");
    options->source = options->output;
    return check_environment();
}

static enum exit_status run(struct session *session, const struct options *options)
{
    return watch_and_report(session, options, 0, &outcome);
}

/* The command's own failure wins. Having no recording is a failure only with --fail-on-stall. */
static int finish(enum exit_status status, const struct options *options)
{
    if (!outcome.was_launched)
        return (int)status;
    console_close();
    let_command_end(&outcome);

    int own = end_as_command_did(&outcome.launch);

    if (own != 0 ||
        (outcome.recording.descriptor < 0 && !outcome.has_failed && !options->fail_on_stall))
        return own;
    return status != STATUS_DAMAGED ? (int)status : STATUS_NOTHING_USABLE;
}

const struct command run_program_command = {
    .name = "run",
    .summary = "Run an unmodified program, and say when, why and where its event loops stall",
    .synopsis = "[OPTION]... -- COMMAND...",
    .examples = "  # Each stall as it happens, and a report at the end\n"
                "  kymo run -- redis-server\n"
                "  # Keep the recording, with locks and sockets too\n"
                "  kymo run -o web.kymo --events=locks,sockets -- nginx -g 'daemon off;'\n"
                "  # Fail a test suite that blocks its loop\n"
                "  kymo run --stall 100ms --fail-on-stall -- python3 -m pytest\n",
    .takes = TAKES(OUTPUT) | TAKES_WATCHER | TAKES_CHECK | TAKES(EVENTS) | TAKES(ALL_EVENTS) |
             TAKES(STALL_LOG),
    .source_use = SOURCE_IS_COMMAND,
    .check = check,
    .run = run,
    .finish = finish,
};
