#include "host/model/rows.h"

#include "format/lock_holders.h"

struct process_sums sum_processes(const struct profile *first)
{
    struct process_sums sums = {.has_totals = true};
    struct time_range events = NO_TIME;
    struct time_range lives = events;
    uint64_t undecided_ns = 0;

    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        const struct process *process = &profile->process;

        if (profile->target.processor_count > sums.processors)
            sums.processors = profile->target.processor_count;
        if (profile->duration_ns > sums.duration_ns)
            sums.duration_ns = profile->duration_ns;
        sums.events_of_all_time += profile->target.events;
        sums.events += profile->is_filtered ? profile->events_in_range : profile->target.events;
        sums.lost +=
            earlier_of(profile->is_filtered ? profile->lost_in_range : profile->target.lost,
                       UINT64_MAX - sums.lost);
        sums.left_out_processes += process->left_out.processes;
        sums.unwatched_processes += process->unwatched;
        if (process->outside.precision_ns > sums.outside.precision_ns)
            sums.outside = process->outside;
        undecided_ns += earlier_of(process->outside.undecided_ns, UINT64_MAX - undecided_ns);
        sums.outside.undecided_ns = undecided_ns;
        sums.left_out_stalls += profile->left_out_stalls;
        sums.stack_problems |= profile->stack_problems;
        sums.has_totals &=
            kept_sums(process) && process->end_ns >= process->start_ns && !profile->is_filtered;
        sums.stalls += profile->stall_count;
        sums.long_passes += profile->long_passes.count;
        sums.long_wakes += profile->long_wakes.count;
        sums.problems += profile->problem_count;
        sums.self_ns += profile->self_ns;
        if (profile->first_ns <= profile->last_ns)
            widen_range(&events, profile->first_ns, profile->last_ns);
        widen_range(&lives, process->start_ns, process->end_ns);
    }
    if (range_length(events) > sums.duration_ns)
        sums.duration_ns = range_length(events);
    sums.life_ns = range_length(lives);
    return sums;
}

bool has_watched_loop(const struct profile *first)
{
    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        if (profile->stall_count != 0)
            return true;
        for (size_t i = 0; i < profile->executors.count; i++) {
            const struct executor *executor = &profile->executors.items[i];
            /* The figures of a range do not show whether the executor was ever used. */
            bool was_used = profile->is_filtered || executor->runs != 0 ||
                            window_of(executor) != executor->unknown_ns;

            if (was_used && !executor->is_hidden && !executor->may_block)
                return true;
        }
    }
    return false;
}

struct time_range drawn_range(const struct profile *first)
{
    const struct time_range range = first->asked_range;
    struct time_range all = NO_TIME;

    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        const struct process *process = &profile->process;

        widen_range(&all, profile->seen.first_ns, profile->seen.last_ns);
        if (process->has_totals && process->start_ns <= process->end_ns)
            widen_range(&all, process->start_ns, process->end_ns);
        for (size_t i = 0; i < profile->stalls.count; i++)
            widen_range(&all, profile->stalls.items[i].run.start_ns,
                        profile->stalls.items[i].run.end_ns);
        for (size_t i = 0; i < profile->executors.count; i++)
            all.last_ns = later_of(all.last_ns, profile->executors.items[i].running_until_ns);
    }
    all.first_ns = earlier_of(all.first_ns, all.last_ns);
    return (struct time_range){clamp_to(range, all.first_ns), clamp_to(range, all.last_ns)};
}

static void add_row(row_list *rows, const struct profile *profile, size_t index, uint64_t weight)
{
    *LIST_ADD(*rows) = (struct row){profile, index, weight};
}

static void add_rows(row_list *rows, const struct profile *profile, enum row_kind kind)
{
    const struct process *process = &profile->process;
    const struct delays *delays = kind == PASS_ROWS ? &profile->long_passes : &profile->long_wakes;

    switch (kind) {
    case STALL_ROWS:
        for (size_t i = 0; i < profile->stalls.count; i++)
            add_row(rows, profile, i, profile->stalls.items[i].run.duration_ns);
        break;
    case LOCK_ROWS:
    case CONDITION_ROWS:
        for (size_t i = 0; i < profile->locks.count; i++) {
            if (kymo_has_holder(profile->locks.items[i].kind) == (kind == LOCK_ROWS))
                add_row(rows, profile, i, profile->locks.items[i].sums.ns);
        }
        break;
    case PASS_ROWS:
    case WAKE_ROWS:
        for (size_t i = 0; i < delays->list.count; i++)
            add_row(rows, profile, i, delays->list.items[i].duration_ns);
        break;
    case PROBLEM_ROWS:
        for (size_t i = 0; i < profile->problems.count; i++)
            add_row(rows, profile, i, weight_of(&profile->problems.items[i]));
        break;
    case FINAL_STATE_ROWS:
        for (size_t i = 0; i < profile->final_states.count; i++)
            add_row(rows, profile, i,
                    (uint64_t)(profile->final_states.items[i].priority - INT16_MIN));
        break;
    case INTERRUPT_ROWS:
        for (size_t i = 0; i < profile->interrupts.count; i++) {
            if (profile->interrupts.items[i].count != 0)
                add_row(rows, profile, i, profile->interrupts.items[i].total_ns);
        }
        break;
    case TASK_ROWS:
        for (size_t i = 0; i < profile->tasks.count; i++) {
            if (!profile->tasks.items[i].is_unused)
                add_row(rows, profile, i, profile->tasks.items[i].run_ns);
        }
        break;
    case EXECUTOR_ROWS:
        for (size_t i = 0; i < profile->executors.count; i++) {
            if (!profile->executors.items[i].is_hidden)
                add_row(rows, profile, i, 0);
        }
        break;
    case FUNCTION_ROWS:
        for (size_t i = 0; i < profile->functions.count; i++)
            add_row(rows, profile, i, profile->functions.items[i].self_ns);
        break;
    case LAST_EVENT_ROWS:
        for (size_t i = 0; i < profile->last_events.count; i++)
            add_row(rows, profile, i, 0);
        break;
    case FIBER_GROUP_ROWS:
        for (size_t i = 0; i < process->fibers.groups.count; i++)
            add_row(rows, profile, i, 0);
        break;
    case PROCESS_ROWS:
        if (process->pid != 0)
            add_row(rows, profile, 0, 0);
        break;
    }
}

static int heaviest_first(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;

    if (a->weight != b->weight)
        return RISING(b->weight, a->weight);
    return a->profile != b->profile ? RISING(a->profile->position, b->profile->position)
                                    : RISING(a->index, b->index);
}

void sort_rows(row_list *rows)
{
    sort_items(rows->items, rows->count, sizeof *rows->items, heaviest_first);
}

row_list gather_rows(const struct profile *first, enum row_kind kind)
{
    row_list rows = {0};

    for (const struct profile *profile = first; profile != NULL; profile = profile->next)
        add_rows(&rows, profile, kind);
    sort_rows(&rows);
    rows.count = kind == STALL_ROWS ? earlier_of(rows.count, STALLS_KEPT) : rows.count;
    return rows;
}
