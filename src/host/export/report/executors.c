/* The report's parts on executors and on fiber groups. */
#include "host/export/report/report.h"

#include <inttypes.h>
#include <stdlib.h>

#define EXECUTORS_SHOWN 20u

static const struct executor *executor_of(const struct row *row)
{
    return &row->profile->executors.items[row->index];
}

/* Executors that were held up at the end, in a run or between runs, come before the busiest. */
static void put_most_important_first(row_list *rows)
{
    const uint64_t held_up = UINT64_C(1) << 63;

    for (struct row *row = rows->items; row != NULL && row != rows->items + rows->count; row++) {
        const struct executor *executor = executor_of(row);
        uint64_t ns =
            executor->current != NO_INDEX ? executor->running_ns : executor->between_runs_ns;

        row->weight =
            is_too_long(row->profile, executor, ns) ? ns | held_up : executor->run_ns & ~held_up;
    }
    sort_rows(rows);
}

static char *describe_end(const struct row *row)
{
    const struct executor *executor = executor_of(row);

    if (executor->current != NO_INDEX)
        return format_text("%s, for %s%s", row->profile->tasks.items[executor->current].name,
                           is_end_undated(row->profile) ? "at least " : "",
                           duration_text(executor->running_ns).text);
    if (executor->between_runs_ns > row->profile->stall_ns)
        return format_text("outside any run, for %s",
                           duration_text(executor->between_runs_ns).text);
    if (executor->unknown_ns != 0)
        return format_text("(%s unknown)",
                           share_text(executor->unknown_ns, window_of(executor)).text);
    return format_text("-");
}

void print_executors(const struct profile *first, FILE *out)
{
    row_list rows = gather_rows(first, EXECUTOR_ROWS);

    if (rows.count == 0)
        return;

    struct table table = table_of_processes(
        first, "rlrrrrrl", "executor|time|running|idle|interrupts|overhead|at the end");

    if (rows.count > EXECUTORS_SHOWN)
        put_most_important_first(&rows);
    print_line(out, "Executors");
    for (size_t i = 0; i < rows.count && i < EXECUTORS_SHOWN; i++) {
        const struct executor *executor = executor_of(&rows.items[i]);
        uint64_t window = window_of(executor);
        char *state = describe_end(&rows.items[i]);

        table_add_pid(&table, rows.items[i].profile);
        table_add(&table, executor->name);
        table_add(&table, duration_text(window).text);
        table_add(&table, share_text(executor->run_ns, window).text);
        table_add(&table, share_text(executor->idle_ns, window).text);
        table_add(&table, share_text(executor->interrupt_ns, window).text);
        table_add(&table, share_text(executor->overhead_ns, window).text);
        table_add(&table, state);
        free(state);
    }
    table_print(&table, out);
    print_rest(out, rows.count, EXECUTORS_SHOWN);
    fputc('\n', out);
    free(rows.items);
}

#define GROUPS_SHOWN 20u

static void add_group(struct table *table, const struct kymo_group_snapshot *group)
{
    const uint64_t counts[] = {group->members, group->ready, group->waiting, group->finished,
                               group->dispatches};
    char *migrations = format_text("%s/%s", count_text(group->migrations_in).text,
                                   count_text(group->migrations_out).text);

    table_add(table, count_text(group->group).text);
    table_add(table, thread_state_word(group->thread_state));
    for (size_t i = 0; i < COUNT_OF(counts); i++)
        table_add(table, count_text(counts[i]).text);
    table_add(table, migrations);
    table_add(table, share_text(group->idle_nanoseconds, group->uptime_nanoseconds).text);
    free(migrations);
}

static void print_pool(const struct profile *profile, FILE *out)
{
    char *pool = pool_text(&profile->process.fibers.pool);

    if (profile->is_one_of_several)
        print_line(out, "  %s, in pid %" PRIu64 ".", pool, profile->process.pid);
    else
        print_line(out, "  %s.", pool);
    free(pool);
}

void print_fibers(const struct profile *first, FILE *out)
{
    row_list rows = gather_rows(first, FIBER_GROUP_ROWS);

    if (rows.count == 0)
        return;

    struct table table = table_of_processes(
        first, "rrlrrrrrrr", "group|thread|fibers|ready|waiting|finished|dispatches|in/out|idle");

    print_line(out, "Fiber groups");
    for (size_t i = 0; i < rows.count && i < GROUPS_SHOWN; i++) {
        const struct profile *profile = rows.items[i].profile;

        table_add_pid(&table, profile);
        add_group(&table, &profile->process.fibers.groups.items[rows.items[i].index]);
    }
    table_print(&table, out);
    print_rest(out, rows.count, GROUPS_SHOWN);
    for (size_t i = 0; i < rows.count && i < GROUPS_SHOWN; i++) {
        if (rows.items[i].index == 0)
            print_pool(rows.items[i].profile, out);
    }
    fputc('\n', out);
    free(rows.items);
}

json_object *fiber_group_object(const struct profile *profile, size_t index)
{
    const struct kymo_group_snapshot *group = &profile->process.fibers.groups.items[index];
    json_object *row = json_new();

    json_set(row, "group", json_number(group->group));
    json_set(row, "thread_state", json_text(thread_state_word(group->thread_state)));
    json_set(row, "dedicated", json_flag(group->dedicated != 0));
    json_set(row, "reserved", json_flag(group->reserved != 0));
#define GROUP_FIELD(name) json_set(row, #name, json_number(group->name));
#include "format/fiber_fields.def"
    return with_pid(profile, row);
}

json_object *pool_object(const struct kymo_stack_pool_snapshot *pool)
{
    json_object *object = json_new();

#define POOL_FIELD(name) json_set(object, #name, json_number(pool->name));
#include "format/fiber_fields.def"
    return object;
}

void add_fiber_members(json_object *row, const struct target *target, const struct event *event)
{
    if (reason_word(event) != NULL)
        json_set(row, "reason", json_text(reason_word(event)));
    if (has_task_id(target, event))
        json_set(row, "task_id", json_number(event->data));
    if (is_migration(target, event)) {
        json_set(row, "from_group", json_number(group_left(event)));
        json_set(row, "to_group", json_number(group_entered(event)));
    }
}
