/* The text report's table of executors. */
#include "host/export/report/report.h"

#include <stdlib.h>

#define EXECUTORS_SHOWN 20u

static const struct executor *executor_of(const struct row *row)
{
    return &row->profile->executors.items[row->index];
}

/* Those that were held up at the end, in a run or between runs, and then the busiest. */
static void put_most_telling_first(row_list *rows)
{
    const uint64_t held_up = UINT64_C(1) << 63;

    for (struct row *row = rows->items; row != rows->items + rows->count; row++) {
        const struct executor *executor = executor_of(row);
        uint64_t ns =
            executor->current != NO_INDEX ? executor->running_ns : executor->between_runs_ns;

        row->weight = ns > row->profile->stall_ns ? ns | held_up : executor->run_ns & ~held_up;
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
        put_most_telling_first(&rows);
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
