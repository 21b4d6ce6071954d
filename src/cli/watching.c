#include "cli/watching.h"

#include "format/monotonic.h"
#include "host/export/output.h"
#include "host/export/report/report.h"
#include "host/export/words.h"
#include "host/run/stall_log.h"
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

static enum exit_status report(struct session *session, const struct options *options,
                               struct run_outcome *outcome, FILE *out)
{
    struct diagnostics problems = {0};
    struct source source = {.stream = outcome->recording};

    /* An error in saving is held back, so that the report is still printed. */
    if (source.stream.descriptor >= 0 && session->diagnostics->error == NULL &&
        options->output != NULL)
        save_whole_stream(options->output, source.stream, &problems);

    bool is_open =
        source.stream.descriptor >= 0 && open_processes(session, &source, options->stall_ns);

    release_signals(&outcome->launch);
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

enum exit_status watch_and_report(struct session *session, const struct options *options, pid_t pid,
                                  struct run_outcome *outcome)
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
    *outcome = pid != 0 ? attach(pid, &plan, session->diagnostics)
                        : supervise(&plan, session->diagnostics);
    stall_log_close(limit.log, session->diagnostics);
    if (!outcome->was_launched)
        return STATUS_NOTHING_USABLE;
    print_suppressed(&limit);
    return report(session, options, outcome, pid != 0 && !logs_to_output ? stdout : stderr);
}
