#include "cli/watching.h"
#include "host/region/region_files.h"

static struct run_outcome outcome;

static pid_t pid_to_attach(const struct options *options)
{
    bool has_scheme = strncmp(options->source, PID_SCHEME, strlen(PID_SCHEME)) == 0;

    return parse_pid(options->source + (has_scheme ? strlen(PID_SCHEME) : 0));
}

static bool check_attach(struct options *options)
{
    if (options->source == NULL || pid_to_attach(options) == 0)
        return usage_error("attach needs a process id, as in: kymo attach $(pidof redis-server)");
    return options->output == NULL ||
           (options->output[0] != '\0' && strcmp(options->output, "-") != 0) ||
           usage_error("attach needs a file after -o");
}

static enum exit_status run_attach(struct session *session, const struct options *options)
{
    return watch_and_report(session, options, pid_to_attach(options), &outcome);
}

static int finish_attach(enum exit_status status, const struct options *options)
{
    (void)options;
    if (outcome.was_launched)
        console_close();
    return (int)status;
}

const struct command attach_command = {
    .name = "attach",
    .summary = "Do the same for a process that is already running, and for its workers",
    .synopsis = "PID [OPTION]...",
    .examples = "  # Each stall as it happens, and a report after Ctrl-C\n"
                "  kymo attach 4242\n"
                "  # Keep a minute of it\n"
                "  kymo attach 4242 --duration 60s -o web.kymo\n",
    .takes = TAKES(OUTPUT) | TAKES_WATCHER | TAKES_CHECK | TAKES(DURATION) | TAKES(JSON) |
             TAKES(STALL_LOG),
    .source_use = SOURCE_OPTIONAL,
    .check = check_attach,
    .run = run_attach,
    .finish = finish_attach,
};
