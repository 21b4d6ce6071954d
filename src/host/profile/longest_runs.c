/* The long runs that the recorder keeps outside the rings, matched against the events. */
#include "host/profile/totals.h"

#include <stdlib.h>

struct long_run_queue {
    /* The latest first. */
    LIST(const struct longest_run *) runs;
};

void longest_runs_init(struct longest_runs *runs, const struct metadata *metadata)
{
    const struct recorded_figures *figures = &metadata->figures;
    const struct holdup_table *noted = &figures->holdups[KYMO_LONG_RUNS];
    size_t size = sizeof(struct longest_run);

    *runs = (struct longest_runs){0};
    for (size_t i = 0; i < noted->list.count; i++)
        LIST_ADD(runs->list)->run = noted->list.items[i];

    /* The totals also have each node's longest run, however short. */
    for (size_t i = 0; i < figures->nodes.count; i++) {
        const struct kymo_node_totals_note *totals = &figures->nodes.items[i];
        struct holdup longest = {totals->executor, totals->node, .ticks = totals->max_run_ticks,
                                 .end_ns = totals->max_run_end_ns};

        if (totals->node != KYMO_NODE_SELF &&
            (noted->list.count == 0 || bsearch(&longest, runs->list.items, noted->list.count, size,
                                               by_length_and_end) == NULL))
            LIST_ADD(runs->list)->run = longest;
    }
    sort_items(runs->list.items, runs->list.count, size, by_length_and_end);
}

void match_longest_run(struct longest_runs *runs, uint32_t executor, uint64_t run_ticks,
                       uint64_t end_ns)
{
    struct longest_run earliest = {.run.ticks = run_ticks};
    size_t low = 0;

    earliest.run.end_ns = end_ns > SAME_MOMENT_NS ? end_ns - SAME_MOMENT_NS : 0;
    for (size_t high = runs->list.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (by_length_and_end(&runs->list.items[middle], &earliest) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    for (; low < runs->list.count; low++) {
        struct longest_run *candidate = &runs->list.items[low];

        if (candidate->run.ticks != run_ticks || candidate->run.end_ns > end_ns + SAME_MOMENT_NS)
            return;
        if (candidate->run.executor == executor && !candidate->is_in_events) {
            candidate->is_in_events = true;
            return;
        }
    }
}

uint64_t find_overlong_run(const struct longest_runs *runs, uint32_t executor, uint64_t end_ns)
{
    for (size_t i = runs->list.count; i-- > 0 && runs->list.items[i].run.ticks >= UINT32_MAX;) {
        const struct holdup *run = &runs->list.items[i].run;

        if (run->executor == executor && run->end_ns <= end_ns + SAME_MOMENT_NS &&
            end_ns <= run->end_ns + SAME_MOMENT_NS)
            return run->ticks;
    }
    return 0;
}

struct run dated_run(const struct recording *recording, const struct holdup *run)
{
    return (struct run){
        .task = run->node,
        .executor = run->executor,
        .start_ns =
            earlier_by(run->end_ns, ticks_to_ns(recording, run->ticks + run->preempted_ticks)),
        .end_ns = run->end_ns,
        .duration_ns = ticks_to_ns(recording, run->ticks),
        .task_id = run->task,
    };
}

static int latest_first(const void *left, const void *right)
{
    const struct longest_run *a = *(const struct longest_run *const *)left;
    const struct longest_run *b = *(const struct longest_run *const *)right;

    return RISING(b->run.end_ns, a->run.end_ns);
}

void queue_longest_runs(struct longest_runs *runs)
{
    for (size_t i = 0; i < runs->list.count; i++) {
        const struct longest_run *run = &runs->list.items[i];

        if (run->run.ticks == 0)
            continue;
        if (run->run.executor >= runs->queues.count)
            LIST_EXTEND(runs->queues, (size_t)run->run.executor + 1);
        *LIST_ADD(runs->queues.items[run->run.executor].runs) = run;
    }
    for (size_t i = 0; i < runs->queues.count; i++)
        sort_items(runs->queues.items[i].runs.items, runs->queues.items[i].runs.count,
                   sizeof(const struct longest_run *), latest_first);
}

const struct holdup *peek_long_run(struct longest_runs *runs, uint32_t executor)
{
    if (executor >= runs->queues.count)
        return NULL;

    struct long_run_queue *queue = &runs->queues.items[executor];

    while (queue->runs.count != 0 && queue->runs.items[queue->runs.count - 1]->is_in_events)
        queue->runs.count--;
    return queue->runs.count != 0 ? &queue->runs.items[queue->runs.count - 1]->run : NULL;
}

void pop_long_run(struct longest_runs *runs, uint32_t executor)
{
    runs->queues.items[executor].runs.count--;
}

void longest_runs_free(struct longest_runs *runs)
{
    for (size_t i = 0; i < runs->queues.count; i++)
        free(runs->queues.items[i].runs.items);
    free(runs->queues.items);
    free(runs->list.items);
}
