#include "cli/command.h"
#include "format/monotonic.h"
#include "host/export/report/report.h"
#include "host/export/report/rows.h"
#include "host/export/saved_stream.h"
#include "host/export/stall_words.h"
#include "host/export/table.h"
#include "host/run/supervisor.h"

#include <stdlib.h>

/* So many stalls print at once, and then one in each interval. */
#define BURST_LINES 10u
#define LINE_INTERVAL_NS UINT64_C(1000000000)

struct line_limit {
    /* When the lines so far would all have had their interval. */
    uint64_t paid_ns;
    uint64_t held_back;
};

/* For the exit status, which is the last thing of all. */
static struct run_outcome outcome;

static void tell_of_held_back(struct line_limit *limit)
{
    if (limit->held_back != 0)
        print_line(stderr, "kymo: and %s more stall%s", count_text(limit->held_back).text,
                   plural(limit->held_back));
    limit->held_back = 0;
}

static void print_stall(void *context, const struct seen_stall *stall)
{
    struct line_limit *limit = context;
    uint64_t now_ns = monotonic_ns();

    if (limit->paid_ns > now_ns + (BURST_LINES - 1) * LINE_INTERVAL_NS) {
        limit->held_back += !stall->is_open;
        return;
    }
    limit->paid_ns = (limit->paid_ns > now_ns ? limit->paid_ns : now_ns) + LINE_INTERVAL_NS;
    tell_of_held_back(limit);

    char *line = stall_line(stall);

    fprintf(stderr, "kymo: %s\n", line);
    free(line);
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
    return true;
}

/* Tried before the command starts, so that a mistake does not cost a long run. */
static bool can_save(const char *path, struct diagnostics *diagnostics)
{
    bool can = saved_stream_begin(path, "", diagnostics) >= 0;

    saved_stream_end(NULL);
    return can;
}

/* Its error waits, so that the report is still printed. */
static void save(const struct subject *subject, const char *path, struct diagnostics *problems)
{
    saved_stream_end(saved_stream_begin(path, "", problems) >= 0 ? subject->recording : NULL);
}

static enum exit_status report(struct subject *subject, const struct options *options)
{
    struct diagnostics problems = {0};
    struct source source = {.stream = outcome.recording};
    bool is_open =
        source.stream.descriptor >= 0 && open_processes(subject, &source, options->stall_ns);

    if (is_open && options->output != NULL)
        save(subject, options->output, &problems);
    release_signals(&outcome.launch);
    if (!is_open)
        return STATUS_NOTHING_USABLE;
    if (analyse_processes(subject)) {
        fputc('\n', stderr);
        write_text_report(subject, stderr);
    }
    diagnostics_take(subject->diagnostics, &problems);
    diagnostics_free(&problems);
    return options->fail_on_stall && sum_processes(subject).stalls != 0 ? STATUS_STALLED
                                                                        : STATUS_FINE;
}

static enum exit_status run(struct subject *subject, const struct options *options)
{
    struct line_limit limit = {0};
    const struct run_plan plan = {
        .arguments = options->sources,
        .watching = {options->stall_ns, options->source_choice.no_stop},
        .classes = options->event_classes,
        .keeps_all_events = options->keeps_all_events,
        .listener = print_stall,
        .context = &limit,
    };

    hold_standard_streams();
    /* A line in one piece, among the command's own. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (options->output != NULL && !can_save(options->output, subject->diagnostics))
        return STATUS_NOTHING_USABLE;
    outcome = supervise(&plan, subject->diagnostics);
    if (!outcome.was_launched)
        return STATUS_NOTHING_USABLE;
    tell_of_held_back(&limit);
    return report(subject, options);
}

/* The command's own failure comes first. Without the agent, only a check that asked has failed. */
static int finish(enum exit_status status, const struct options *options)
{
    if (!outcome.was_launched)
        return (int)status;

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
    .takes =
        TAKES(OUTPUT) | TAKES_WATCHER | TAKES(FAIL_ON_STALL) | TAKES(EVENTS) | TAKES(ALL_EVENTS),
    .source_use = SOURCE_IS_COMMAND,
    .check = check,
    .run = run,
    .finish = finish,
};
