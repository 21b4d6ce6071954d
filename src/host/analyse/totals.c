#include "host/analyse/totals.h"

#include <inttypes.h>
#include <stdlib.h>

static int by_length_and_end(const void *left, const void *right)
{
    const struct long_run *a = &((const struct remembered_run *)left)->run;
    const struct long_run *b = &((const struct remembered_run *)right)->run;

    if (a->run_ticks != b->run_ticks)
        return RISING(a->run_ticks, b->run_ticks);
    return a->end_ns != b->end_ns ? RISING(a->end_ns, b->end_ns) : RISING(a->executor, b->executor);
}

void remembered_runs_init(struct remembered_runs *runs, const struct notes *notes)
{
    size_t size = sizeof(struct remembered_run);

    *runs = (struct remembered_runs){0};
    LIST_EXTEND(runs->list, notes->long_runs.count);
    for (size_t i = 0; i < notes->long_runs.count; i++)
        runs->list.items[i].run = notes->long_runs.items[i];
    sort_items(runs->list.items, runs->list.count, size, by_length_and_end);

    /* Each node's longest run is remembered too, however short. */
    for (size_t i = 0; i < notes->node_totals.count; i++) {
        const struct node_totals *totals = &notes->node_totals.items[i];
        struct remembered_run longest = {.run = {totals->executor, totals->node, 0,
                                                 totals->max_run_ticks, 0, totals->max_run_end_ns}};

        if (bsearch(&longest, runs->list.items, notes->long_runs.count, size, by_length_and_end) ==
            NULL)
            *LIST_ADD(runs->list) = longest;
    }
    sort_items(runs->list.items, runs->list.count, size, by_length_and_end);
}

void match_remembered_run(struct remembered_runs *runs, uint32_t executor, uint64_t run_ticks,
                          uint64_t end_ns)
{
    struct remembered_run earliest = {.run.run_ticks = run_ticks};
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
        struct remembered_run *candidate = &runs->list.items[low];

        if (candidate->run.run_ticks != run_ticks ||
            candidate->run.end_ns > end_ns + SAME_MOMENT_NS)
            return;
        if (candidate->run.executor == executor && !candidate->is_in_events) {
            candidate->is_in_events = true;
            return;
        }
    }
}

struct task *node_row(struct findings *findings, const struct notes *notes, uint32_t node)
{
    for (size_t i = findings->tasks.count; i <= node; i++) {
        const char *name = i < notes->node_names.count ? notes->node_names.items[i] : NULL;
        char *number = format_text("node %zu", i);
        struct task *task = LIST_ADD(findings->tasks);

        task->id = i;
        task->is_unused = name == NULL || i < KYMO_BUILT_IN_NODES;
        name_task(task, name != NULL ? name : number);
        free(number);
    }
    return &findings->tasks.items[node];
}

struct executor *executor_row(struct findings *findings, const struct notes *notes, uint32_t index)
{
    for (size_t i = findings->executors.count; i <= index; i++) {
        const char *name = i < notes->executor_names.count ? notes->executor_names.items[i] : NULL;

        *LIST_ADD(findings->executors) = (struct executor){
            .name = name != NULL ? format_text("%s", name) : format_text("executor %zu", i),
            .current = NO_INDEX,
        };
    }
    return &findings->executors.items[index];
}

static void add_to_node(struct task *task, uint64_t runs, uint64_t run_ns, uint64_t max_run_ns)
{
    task->is_unused = false;
    task->runs += runs;
    task->run_ns += run_ns;
    task->max_run_ns = max_run_ns > task->max_run_ns ? max_run_ns : task->max_run_ns;
}

/* Returns whether the open run is a stall. */
static bool apply_open_run(struct findings *findings, const struct recording *recording,
                           const struct executor_totals *totals, uint64_t last_end_ns)
{
    struct executor *executor = &findings->executors.items[totals->executor];
    uint64_t run_ns = ticks_to_ns(recording, totals->open_ticks - totals->preempted_ticks);
    uint64_t start_ns =
        earlier_by(recording->notes.end_ns, ticks_to_ns(recording, totals->open_ticks));

    add_to_node(node_row(findings, &recording->notes, totals->node), 1, run_ns, run_ns);
    executor->runs++;
    executor->run_ns += run_ns;
    executor->interrupt_ns += ticks_to_ns(recording, totals->preempted_ticks);
    executor->current = totals->node;
    executor->running_ns = run_ns;
    executor->running_until_ns = recording->notes.end_ns;
    if (run_ns <= findings->stall_ns)
        return false;
    /* Its end may be in the ring, but not yet in the totals. Then the events have counted it. */
    if (last_end_ns <= start_ns + run_ns / 2)
        add_stall(findings, (struct stall){totals->node, totals->executor, start_ns, run_ns,
                                           totals->task, true});
    return true;
}

/* Returns the executor's count of stalls, which is right for the default threshold only. */
static uint64_t apply_executor(struct findings *findings, const struct recording *recording,
                               const struct executor_totals *totals, uint64_t last_end_ns)
{
    struct executor *executor = executor_row(findings, &recording->notes, totals->executor);
    uint64_t idle = totals->phase == KYMO_PHASE_IDLE ? totals->open_ticks : 0;
    uint64_t overhead = totals->phase == KYMO_PHASE_BETWEEN_RUNS ? totals->open_ticks : 0;

    *executor = (struct executor){
        .name = executor->name,
        .idle_ns = ticks_to_ns(recording, totals->idle_ticks + idle),
        .run_ns = ticks_to_ns(recording, totals->run_ticks),
        .interrupt_ns = ticks_to_ns(recording, totals->interrupt_ticks),
        .overhead_ns = ticks_to_ns(recording, totals->overhead_ticks + overhead),
        .runs = totals->runs,
        .passes = totals->passes,
        .current = NO_INDEX,
    };
    return totals->stalls + (totals->phase == KYMO_PHASE_RUNNING &&
                             apply_open_run(findings, recording, totals, last_end_ns));
}

static void add_remembered_stalls(struct findings *findings, const struct recording *recording,
                                  const struct remembered_runs *runs)
{
    for (size_t i = 0; i < runs->list.count; i++) {
        const struct long_run *run = &runs->list.items[i].run;
        uint64_t run_ns = ticks_to_ns(recording, run->run_ticks);
        uint64_t elapsed_ns = ticks_to_ns(recording, run->run_ticks + run->preempted_ticks);

        if (runs->list.items[i].is_in_events || run_ns <= findings->stall_ns)
            continue;
        node_row(findings, &recording->notes, run->node);
        executor_row(findings, &recording->notes, run->executor);
        add_stall(findings,
                  (struct stall){run->node, run->executor, earlier_by(run->end_ns, elapsed_ns),
                                 run_ns, run->task, false});
    }
}

void warn_of_shortfalls(const struct notes *notes, struct diagnostics *diagnostics)
{
    static const char *const meanings[KYMO_SHORTFALL_KINDS] = {
        [KYMO_SHORT_OF_EXECUTORS] =
            "an executor could not be opened, and its time is missing; raise max_executors",
        [KYMO_SHORT_OF_NODES] =
            "a node could not be opened, and \"(other)\" has its time; raise max_nodes",
        [KYMO_SHORT_OF_TASKS] = "a task could not be adopted, and \"(unnamed)\" has its time; call "
                                "kymo_on_task_end, or raise max_tasks",
        [KYMO_SHORT_OF_CELLS] = "a node had no room for totals on one more executor, and "
                                "\"(other)\" has that time; raise max_nodes",
        [KYMO_SHORT_OF_MODULES] =
            "loaded modules could not be noted, so some addresses have no name",
        [KYMO_SHORT_OF_NESTING] =
            "runs and interrupts nested too deeply to be taken out of each other",
        [KYMO_UNPAIRED_HOOKS] = "kymo_on_run_begin and kymo_on_run_end did not pair up, so some "
                                "time may be billed to the wrong node",
        [KYMO_UNREADABLE_TOTALS] = "totals changed too fast to be copied, and are missing",
    };

    for (size_t kind = 0; kind < KYMO_SHORTFALL_KINDS; kind++) {
        if (notes->shortfalls[kind] != 0)
            warn_user(diagnostics, "%" PRIu64 " time%s %s", notes->shortfalls[kind],
                      plural(notes->shortfalls[kind]), meanings[kind]);
    }
}

void apply_totals(struct findings *findings, const struct recording *recording,
                  const struct remembered_runs *runs, const uint64_t *last_end_ns,
                  struct diagnostics *diagnostics)
{
    const struct notes *notes = &recording->notes;
    size_t seen_executors = findings->executors.count;
    uint64_t runs_in_events = 0;
    uint64_t runs_in_totals = 0;
    uint64_t default_stalls = 0;

    for (size_t i = 0; i < findings->tasks.count; i++) {
        struct task *task = &findings->tasks.items[i];

        runs_in_events += task->runs;
        task->runs = task->run_ns = task->max_run_ns = 0;
    }
    for (size_t i = 0; i < notes->node_totals.count; i++) {
        const struct node_totals *totals = &notes->node_totals.items[i];

        runs_in_totals += totals->runs;
        add_to_node(node_row(findings, notes, totals->node), totals->runs,
                    ticks_to_ns(recording, totals->run_ticks),
                    ticks_to_ns(recording, totals->max_run_ticks));
    }
    for (size_t i = 0; i < notes->executor_totals.count; i++) {
        const struct executor_totals *totals = &notes->executor_totals.items[i];

        default_stalls +=
            apply_executor(findings, recording, totals,
                           totals->executor < seen_executors ? last_end_ns[totals->executor] : 0);
    }
    add_remembered_stalls(findings, recording, runs);

    uint64_t floor_ns = ticks_to_ns(recording, notes->long_run_floor);

    if (findings->stall_ns >= floor_ns || runs_in_events >= runs_in_totals)
        return;
    if (findings->stall_ns == KYMO_DEFAULT_STALL_MS * UINT64_C(1000000))
        findings->stall_count =
            default_stalls > findings->stall_count ? default_stalls : findings->stall_count;
    else
        warn_user(diagnostics,
                  "stalls shorter than %s are known only where their events remain, so there may "
                  "have been more",
                  duration_text(floor_ns).text);
}
