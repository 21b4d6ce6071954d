#include "host/sampler/stall_results.h"

#include "host/sampler/ended_runs.h"
#include "host/util/time_range.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>

/* If naming falls this many stalls behind, further ones keep their causes but lose their stacks. */
#define BACKLOG_MAX 4096u

#define RECENT_KEPT 32u

/* A larger change between the time of day and the uptime is a step of the clock, or a suspend. */
#define CLOCK_STEP_NS UINT64_C(100000000)
#define CLOCKS_KEPT 64u

struct stall_results stall_results_open(struct sampler *sampler, const struct watch *watch,
                                        struct watcher_options options)
{
    options.longest_ns = options.longest_ns != 0 ? options.longest_ns : UINT64_MAX;
    return (struct stall_results){sampler, watch, options,
                                  .table.threshold_ns =
                                      earlier_of(sampler->threshold_ns, options.longest_ns)};
}

void stall_results_close(struct stall_results *results)
{
    results->options.listener = NULL;
    collect_named_stalls(results, true);
    free(results->pending.items);
    free(results->clocks.items);
    stall_list_free(&results->recent);
    stall_table_free(&results->table);
}

void add_ended_run(struct stall_results *results, struct stall_sampler *sampler)
{
    uint64_t end_ns = sampler->run.end_ns - (uint64_t)results->watch->clock_lead_ns;

    if (results->pending.count >= BACKLOG_MAX || !sampler->run.is_open)
        drop_samples_after(&sampler->samples, results->pending.count < BACKLOG_MAX ? end_ns : 0);
    *LIST_ADD(results->pending) =
        (struct pending_stall){stall_sampler_result(sampler), sampler->problems, false};
}

void discard_naming(struct stall_results *results, struct naming_job *job)
{
    *LIST_ADD(results->pending) = (struct pending_stall){job, .is_outdated = true};
}

void read_time_of_day(struct stall_results *results)
{
    clock_list *clocks = &results->clocks;
    struct kymo_clock_note now = watch_time_of_day(results->watch);
    uint64_t expected_ns = time_of_day(clocks, now.uptime_ns);

    if (expected_ns - now.unix_ns + CLOCK_STEP_NS > 2 * CLOCK_STEP_NS) {
        if (clocks->count == CLOCKS_KEPT)
            memmove(clocks->items, clocks->items + 2, (clocks->count -= 2) * sizeof now);
        *LIST_ADD(*clocks) = now;
        LIST_EXTEND(*clocks, clocks->count + 1);
    }
    clocks->items[clocks->count - 1] = now;
}

void announce_stall(const struct stall_results *results, const struct stall *stall)
{
    const struct watch *watch = results->watch;

    if (results->options.listener == NULL)
        return;

    char *task =
        stall->task != NULL ? copy_text(stall->task) : watched_task_name(watch, stall->run.task);
    char *executor = watched_executor_name(watch, stall->run.executor);

    results->options.listener(
        results->options.context, stall,
        &(struct stall_owner){watch->process.pid, watch->process.name, task, executor,
                              time_of_day(&results->clocks, stall->run.start_ns)});
    free(executor);
    free(task);
}

uint32_t relevant_problems(const struct stall *stall, uint32_t problems)
{
    return stall->stack == NULL ? problems : problems & STACK_PROBLEM_UNKNOWN_VERSION;
}

/* Takes over the stall. */
static void keep_stall(struct stall_results *results, struct stall stall, uint32_t problems)
{
    stall_list *recent = &results->recent;

    if (!stall.run.is_open && !stall.is_between_runs)
        announce_stall(results, &stall);
    if (!stall.is_between_runs)
        results->table.stack_problems |= relevant_problems(&stall, problems);
    stall_table_add(&results->table, &stall);
    results->has_news = true;
    if (stall.is_between_runs) {
        stall_free(&stall);
        return;
    }
    if (recent->count == RECENT_KEPT) {
        stall_free(&recent->items[0]);
        memmove(recent->items, recent->items + 1, --recent->count * sizeof stall);
    }
    *LIST_ADD(*recent) = stall;
}

void collect_named_stalls(struct stall_results *results, bool waits)
{
    struct pending_stall *pending = results->pending.items;
    size_t done = 0;

    for (; done < results->pending.count && (waits || is_naming_done(pending[done].job)); done++) {
        struct stall stall = collect_stall(results->sampler->naming, pending[done].job);

        if (pending[done].is_outdated || stall.run.duration_ns > results->options.longest_ns)
            stall_free(&stall);
        else
            keep_stall(results, stall, pending[done].problems);
    }
    if (done != 0)
        memmove(pending, pending + done, (results->pending.count -= done) * sizeof *pending);
}

void note_host_and_clocks(const struct stall_results *results, struct note_list *notes)
{
    struct kymo_clock_note now = watch_time_of_day(results->watch);
    struct utsname system;

    if (uname(&system) == 0)
        ADD_NOTE(notes, host, .name = text_field(system.nodename));
    for (size_t i = 0; i < results->clocks.count; i++)
        ADD_STRUCT(notes, clock, &results->clocks.items[i]);
    if (results->clocks.count == 0)
        ADD_STRUCT(notes, clock, &now);
}
