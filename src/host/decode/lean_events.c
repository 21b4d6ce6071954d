#include "host/decode/lean_events.h"

#include "host/util/time_range.h"

struct expansion {
    struct lean_core *core;
    const struct recording *recording;
    const struct event *event;
    struct event *out;
};

static void emit(struct expansion *expansion, kymo_event number, uint64_t data)
{
    *expansion->out = *expansion->event;
    expansion->out->kind = expansion->recording->dialect.kinds[number];
    expansion->out++->data = data;
}

/* Ends the innermost run or interrupt, and takes its time out of those that it preempted. */
static void end_level(struct expansion *expansion)
{
    struct lean_core *core = expansion->core;
    const struct lean_level *level = &core->levels[--core->depth];
    uint64_t own_ns = earlier_by(expansion->event->ns, level->start_ns);

    for (uint32_t i = 0; i < core->depth; i++)
        core->levels[i].start_ns += own_ns;
    if (level->is_run && level->saw_begin)
        emit(expansion, KYMO_OWN_RUN_LENGTH,
             earlier_of(
                 UINT32_MAX,
                 (uint64_t)(((__uint128_t)own_ns * expansion->recording->frequency + 500000000u) /
                            1000000000u)));
    emit(expansion, level->is_run ? KYMO_OWN_RUN_END : KYMO_EVENT_INTERRUPT_EXIT, level->data);
}

/* Returns the depth at which that run or interrupt is, or 0. */
static uint32_t find_level(const struct lean_core *core, bool is_run, uint64_t which)
{
    uint32_t depth = core->depth;

    for (; depth > 0; depth--) {
        const struct lean_level *level = &core->levels[depth - 1];

        if (level->is_run == is_run &&
            (is_run ? kymo_run_executor(level->data) : level->data) == which)
            break;
    }
    return depth;
}

static void end_from(struct expansion *expansion, uint32_t depth)
{
    while (depth != 0 && expansion->core->depth >= depth)
        end_level(expansion);
}

static void push(struct lean_core *core, struct lean_level level)
{
    if (core->depth < LEAN_LEVELS)
        core->levels[core->depth++] = level;
}

static void expand(struct expansion *expansion)
{
    struct lean_core *core = expansion->core;
    const struct event *event = expansion->event;
    uint32_t executor = (uint32_t)(event->data >> 26) % KYMO_LEAN_EXECUTORS;
    uint32_t node = (uint32_t)(event->data / KYMO_LEAN_FIELD_LIMIT % KYMO_LEAN_FIELD_LIMIT);
    uint64_t number = event->data % KYMO_LEAN_FIELD_LIMIT;

    switch (event->role) {
    case ROLE_LEAN_SWITCH:
        end_from(expansion, find_level(core, true, executor));
        /* A run that preempts no other takes the core over from the handler that it began in. */
        if (core->depth != 0 && !core->levels[0].is_run)
            end_from(expansion, 1);
        push(core, (struct lean_level){true, true, kymo_run_key(executor, node), event->ns});
        emit(expansion, KYMO_OWN_RUN_TASK, number);
        emit(expansion, KYMO_OWN_RUN_BEGIN, kymo_run_key(executor, node));
        return;
    case ROLE_LEAN_LEAVE:
        end_from(expansion, find_level(core, true, event->data));
        return;
    case ROLE_LEAN_READY:
        emit(expansion, KYMO_OWN_RUN_TASK, number);
        emit(expansion, KYMO_OWN_WAKE, node);
        return;
    case ROLE_INTERRUPT_EXIT:
        end_from(expansion, find_level(core, false, event->data));
        return;
    case ROLE_INTERRUPT_ENTRY:
        push(core, (struct lean_level){false, true, event->data, event->ns});
        break;
    case ROLE_IDLE:
        end_from(expansion, find_level(core, true, event->data));
        break;
    case ROLE_RUN_CONTINUES:
        if (core->depth == 0)
            push(core, (struct lean_level){true, false, event->data, event->ns});
        break;
    case ROLE_CLASSES_OFF:
        core->depth = 0;
        break;
    default:
        break;
    }
    *expansion->out++ = *event;
}

struct event *expand_lean_events(struct lean_core *core, const struct recording *recording,
                                 const struct event *events, size_t count, struct event *out)
{
    struct expansion expansion = {core, recording, events, out};

    for (; expansion.event != events + count; expansion.event++)
        expand(&expansion);
    return expansion.out;
}

static struct kymo_executor_totals_note *totals_of(struct recorded_figures *figures,
                                                   uint32_t executor)
{
    while (figures->executors.count <= executor) {
        uint32_t next = (uint32_t)figures->executors.count;

        *LIST_ADD(figures->executors) =
            (struct kymo_executor_totals_note){.executor = next, .phase = KYMO_PHASE_IDLE};
    }
    return &figures->executors.items[executor];
}

static void add_task_totals(struct recording *recording, size_t index)
{
    const struct kernel_tables *kernel = &recording->metadata.kernel;
    const struct kymo_task_entry *entry = &kernel->entries.items[index];
    const struct kymo_task_history *history = &kernel->histories.items[index];
    const struct kymo_usage *usage = &history->usage;
    struct recorded_figures *figures = &recording->metadata.figures;
    struct kymo_executor_totals_note *executor = totals_of(figures, entry->executor);
    uint64_t *floor_ticks = &figures->holdups[KYMO_LONG_RUNS].floor_ticks;

    *LIST_ADD(figures->nodes) =
        (struct kymo_node_totals_note){.executor = entry->executor,
                                       .node = entry->node,
                                       .runs = usage->count,
                                       .run_ticks = usage->ticks,
                                       .max_run_ticks = usage->longest,
                                       .max_run_end_ns = moment_ns(recording, usage->longest_end),
                                       .wakes = history->wakes,
                                       .wake_ticks = history->wake_ticks,
                                       .max_wake_ticks = history->longest_wake};
    executor->runs += usage->count;
    executor->run_ticks += usage->ticks;
    /* Only each task's longest run is kept. */
    if (usage->count > 1)
        *floor_ticks = later_of(*floor_ticks, usage->longest);
    if (entry->flags & KYMO_ENTRY_RUNS) {
        executor->phase = KYMO_PHASE_RUNNING;
        executor->node = entry->node;
        executor->task = index + 1;
        executor->open_ticks = earlier_by(kernel->first_row.now, usage->start);
        executor->preempted_ticks = earlier_by(usage->start, entry->since);
    }
}

/* What is neither a run nor an interrupt counts as idle. Interrupts go to the first executor. */
static void add_executor_totals(struct recording *recording)
{
    struct metadata *metadata = &recording->metadata;
    uint64_t life_ticks =
        (uint64_t)((__uint128_t)earlier_by(metadata->process.end_ns, metadata->process.start_ns) *
                   recording->frequency / 1000000000u);
    struct kymo_executor_totals_note *first = totals_of(&metadata->figures, 0);

    first->stalls = metadata->kernel.first_row.summary.stalls;
    for (size_t i = 0; i < metadata->kernel.interrupts.count; i++)
        first->interrupt_ticks += metadata->kernel.interrupts.items[i].ticks;
    first->interrupt_ticks = earlier_by(first->interrupt_ticks, first->preempted_ticks);
    for (size_t i = 0; i < metadata->figures.executors.count; i++) {
        struct kymo_executor_totals_note *totals = &metadata->figures.executors.items[i];

        totals->idle_ticks =
            earlier_by(life_ticks, totals->run_ticks + totals->open_ticks +
                                       totals->interrupt_ticks + totals->preempted_ticks);
    }
}

void settle_lean_figures(struct recording *recording)
{
    struct metadata *metadata = &recording->metadata;
    const struct kernel_tables *kernel = &metadata->kernel;

    if (!metadata->is_lean || !metadata->process.has_totals)
        return;
    metadata->process.has_only_events = kernel->first_row.summary.rows[KYMO_TABLE_HISTORIES] == 0;
    for (size_t i = 0; i < kernel->entries.count; i++) {
        const struct kymo_task_entry *entry = &kernel->entries.items[i];

        if (i < kernel->histories.count) {
            add_task_totals(recording, i);
        } else if (entry->flags & KYMO_ENTRY_RUNS) {
            LIST_EXTEND(metadata->figures.open_runs, entry->executor + 1u);
            metadata->figures.open_runs.items[entry->executor] =
                (struct holdup){entry->executor, entry->node, .task = i + 1,
                                earlier_by(kernel->first_row.now, entry->since),
                                .end_ns = metadata->process.end_ns};
        }
    }
    if (!metadata->process.has_only_events)
        add_executor_totals(recording);
}
