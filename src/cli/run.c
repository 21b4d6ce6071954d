#include "cli/command.h"
#include "format/environment.h"
#include "format/monotonic.h"
#include "host/export/metrics/server.h"
#include "host/export/output.h"
#include "host/export/report/report.h"
#include "host/export/words.h"
#include "host/region/region_files.h"
#include "host/run/launch.h"
#include "host/run/stall_log.h"
#include "host/run/supervisor.h"
#include "host/util/table.h"

#include <inttypes.h>
#include <stdlib.h>

/* Live warnings are rate-limited: a burst of this many, and then one in each interval. */
#define BURST_LINES 10u
#define LINE_INTERVAL_NS UINT64_C(1000000000)

struct line_limit {
    /* The time at which a full burst is allowed again. */
    uint64_t refilled_ns;
    uint64_t suppressed;
    /* The log has its own limit. It is NULL without --log. */
    struct stall_log *log;
};

/* This is global because finish needs it for the exit status. */
static struct run_outcome outcome;

static void print_suppressed(struct line_limit *limit)
{
    if (limit->suppressed != 0)
        print_line(stderr, "kymo: and %s more stall%s", count_text(limit->suppressed).text,
                   plural(limit->suppressed));
    limit->suppressed = 0;
}

static void print_stall(void *context, const struct stall *stall, const struct stall_owner *owner)
{
    struct line_limit *limit = context;
    uint64_t now_ns = monotonic_ns();

    stall_log_add(limit->log, stall, owner);
    if (limit->refilled_ns > now_ns + (BURST_LINES - 1) * LINE_INTERVAL_NS || console_is_behind()) {
        limit->suppressed += !stall->run.is_open;
        return;
    }
    limit->refilled_ns =
        (limit->refilled_ns > now_ns ? limit->refilled_ns : now_ns) + LINE_INTERVAL_NS;
    print_suppressed(limit);

    char *why = stall->cause != CAUSE_UNKNOWN ? stall_summary(stall) : copy_text("not sampled");

    print_line(stderr, "kymo: %s[%" PRIu64 "] %s for %s in %s: %s; began %s", owner->process,
               owner->pid, stall->run.is_open ? "has been stalled" : "stalled",
               duration_text(stall->run.duration_ns).text, owner->task, why,
               local_time_text(owner->unix_ns).text);
    free(why);
}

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

static enum exit_status report(struct session *session, const struct options *options, FILE *out)
{
    struct diagnostics problems = {0};
    struct source source = {.stream = outcome.recording};

    /* An error in saving is held back, so that the report is still printed. */
    if (source.stream.descriptor >= 0 && session->diagnostics->error == NULL &&
        options->output != NULL)
        save_whole_stream(options->output, source.stream, &problems);

    bool is_open =
        source.stream.descriptor >= 0 && open_processes(session, &source, options->stall_ns);

    release_signals(&outcome.launch);
    if (is_open && analyse_processes(session)) {
        if (out == stderr)
            fputc('\n', out);
        if (options->json)
            write_json_report(session->profile, session->diagnostics, SIZE_MAX, out);
        else
            write_text_report(session->profile, session->name, session->diagnostics, out);
    }
    diagnostics_take(session->diagnostics, &problems);
    diagnostics_free(&problems);
    return is_open ? STATUS_FINE : STATUS_NOTHING_USABLE;
}

/* Attaches to `pid`, or for 0 runs the command. */
static enum exit_status watch(struct session *session, const struct options *options, pid_t pid)
{
    struct line_limit limit = {0};
    bool logs_to_output = options->stall_log != NULL && strcmp(options->stall_log, "-") == 0;
    const struct run_plan plan = {
        .arguments = options->sources,
        .stall_ns = options->stall_ns,
        .classes = options->event_classes,
        .keeps_all_events = options->keeps_all_events,
        .no_stop = options->source_choice.no_stop,
        .duration_ns = options->source_choice.duration_ns,
        /* Only the command's parent can choose the exit status. */
        .is_in_place = is_under_supervisor() && !options->fail_on_stall,
        .output = options->output,
        .listener = print_stall,
        .context = &limit,
    };

    hold_standard_streams();
    /* Write each line in one piece, since the command shares standard error. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    /* Tried before the command starts, so that a mistake does not cost a long run. */
    if (options->output != NULL && !can_save_stream(options->output, session->diagnostics))
        return STATUS_NOTHING_USABLE;
    if (options->stall_log != NULL &&
        (limit.log = stall_log_open(options->stall_log, session->diagnostics)) == NULL)
        return STATUS_NOTHING_USABLE;
    outcome = pid != 0 ? attach(pid, &plan, session->diagnostics)
                       : supervise(&plan, session->diagnostics);
    stall_log_close(limit.log, session->diagnostics);
    if (!outcome.was_launched)
        return STATUS_NOTHING_USABLE;
    print_suppressed(&limit);
    return report(session, options, pid != 0 && !logs_to_output ? stdout : stderr);
}

static enum exit_status run(struct session *session, const struct options *options)
{
    return watch(session, options, 0);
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
    return watch(session, options, pid_to_attach(options));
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
