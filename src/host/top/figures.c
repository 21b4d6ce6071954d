#include "host/top/figures.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

void describe_figures(struct top_figures *figures, const char *source, uint64_t lost_events)
{
    const struct process *process = &figures->profile.process;

    figures->title = process->name != NULL && process->pid != 0
                         ? format_text("%s, pid %" PRIu64, process->name, process->pid)
                         : copy_text(source);
    figures->lost_events = lost_events;
}

void top_figures_copy(struct top_figures *copy, const struct top_figures *figures)
{
    top_figures_free(copy);
    *copy = *figures;
    copy->title = format_text("%s", figures->title);
    copy->state = format_text("%s", figures->state);
    profile_copy(&copy->profile, &figures->profile);
    copy->diagnostics = (struct diagnostics){0};
    for (size_t i = 0; i < figures->diagnostics.warnings.count; i++) {
        struct warning warning = figures->diagnostics.warnings.items[i];

        warning.text = format_text("%s", warning.text);
        *LIST_ADD(copy->diagnostics.warnings) = warning;
    }
}

void set_top_state(struct top_figures *figures, const char *state)
{
    const struct fatal *fatal = &figures->profile.fatal;
    char *reason = fatal_reason(fatal);

    free(figures->state);
    figures->state = !fatal->happened ? format_text("%s", state)
                                      : format_text(fatal->signal == 0 ? "ended, fatal source %s"
                                                    : is_crash(fatal)  ? "crashed, %s"
                                                                       : "killed, %s",
                                                    reason);
    free(reason);
}

void top_figures_free(struct top_figures *figures)
{
    free(figures->title);
    free(figures->state);
    profile_free(&figures->profile);
    diagnostics_free(&figures->diagnostics);
    *figures = (struct top_figures){0};
}

#define MARK_INTERVAL_NS (WINDOW_NS / 5)

/* A figure can shrink, since an open run may be adopted and a region is not copied atomically. */
static void reduce(uint64_t *figure, uint64_t before)
{
    *figure = earlier_by(*figure, before);
}

static void reduce_task(struct task *task, const struct task *before)
{
    reduce(&task->runs, before->runs);
    reduce(&task->run_ns, before->run_ns);
    reduce(&task->wakes, before->wakes);
    reduce(&task->wake_delay_ns, before->wake_delay_ns);
    if (task->histograms == NULL || before->histograms == NULL)
        return;
    for (size_t i = 0; i < KYMO_HISTOGRAM_BUCKETS; i++) {
        reduce(&task->histograms->run_lengths[i], before->histograms->run_lengths[i]);
        reduce(&task->histograms->wake_delays[i], before->histograms->wake_delays[i]);
    }
}

static void reduce_executor(struct executor *executor, const struct executor *before)
{
    reduce(&executor->idle_ns, before->idle_ns);
    reduce(&executor->run_ns, before->run_ns);
    reduce(&executor->unnamed_ns, before->unnamed_ns);
    reduce(&executor->interrupt_ns, before->interrupt_ns);
    reduce(&executor->overhead_ns, before->overhead_ns);
    reduce(&executor->unknown_ns, before->unknown_ns);
    reduce(&executor->runs, before->runs);
    reduce(&executor->passes, before->passes);
}

bool window_apply(struct window *window, struct profile *profile, uint64_t ns)
{
    size_t count = window->marks.count;

    if (count == 0 || ns >= window->marks.items[count - 1].ns + MARK_INTERVAL_NS) {
        struct window_mark *mark = LIST_ADD(window->marks);

        mark->ns = ns;
        profile_copy(&mark->profile, profile);
    }

    struct window_mark *oldest = window->marks.items;

    while (window->marks.count > 1 && oldest[1].ns + WINDOW_NS <= ns) {
        profile_free(&oldest->profile);
        memmove(oldest, oldest + 1, --window->marks.count * sizeof *oldest);
    }
    if (ns <= oldest->ns || (window->includes_start && ns < oldest->ns + WINDOW_NS))
        return false;
    for (size_t i = 0; i < profile->tasks.count && i < oldest->profile.tasks.count; i++)
        reduce_task(&profile->tasks.items[i], &oldest->profile.tasks.items[i]);
    for (size_t i = 0; i < profile->executors.count && i < oldest->profile.executors.count; i++)
        reduce_executor(&profile->executors.items[i], &oldest->profile.executors.items[i]);
    return true;
}

void window_free(struct window *window)
{
    for (size_t i = 0; i < window->marks.count; i++)
        profile_free(&window->marks.items[i].profile);
    free(window->marks.items);
}
