/* The report's part on processes. */
#include "host/export/report/report.h"

#include <inttypes.h>
#include <stdlib.h>

#define PROCESSES_SHOWN 10u

json_object *process_object(const struct profile *profile, size_t index)
{
    const struct process *process = &profile->process;
    const struct process_exit *ended = &process->exit;
    uint32_t number = ending_signal(profile);
    char *name = number != 0 ? signal_name(number) : NULL;
    json_object *row = json_new();

    (void)index;
    json_set(row, "pid", json_number(process->pid));
    json_set(row, "name", json_text(process->name));
    json_set(row, "start_ns", json_number(process->start_ns));
    json_set(row, "end_ns", process->has_totals ? json_number(process->end_ns) : NULL);
    json_set(row, "ended", json_text(process_state(profile)));
    json_set(row, "kymo_run_ns", json_number(profile->self_ns));
    json_set(row, "exit_code",
             ended->kind == KYMO_EXIT_WITH_CODE ? json_number(ended->number) : NULL);
    json_set(row, "signal", json_text(name));
    json_set(row, "parent_pid", ended->parent_pid != 0 ? json_number(ended->parent_pid) : NULL);
    json_set(row, "fatal", fatal_object(profile));
    free(name);
    return row;
}

static uint64_t run_time(const struct profile *profile)
{
    uint64_t ns = 0;

    for (size_t i = 0; i < profile->executors.count; i++)
        ns += profile->executors.items[i].is_hidden ? 0 : profile->executors.items[i].run_ns;
    return ns;
}

/* The process with the left-out note also counts the stalls of the processes that were left out. */
static uint64_t own_stalls(const struct row *row)
{
    return row->profile->stall_count - row->profile->left_out_stalls;
}

/* Returns a weight for sorting, which is 0 for a process with nothing to report. */
static uint64_t importance(const struct row *row, const struct profile *leader)
{
    const struct process_exit *ended = &row->profile->process.exit;
    const bool reasons[] = {
        row->profile == leader,
        rank_death(row->profile, leader) != NO_DEATH,
        own_stalls(row) != 0,
        run_time(row->profile) != 0,
        ended->kind == KYMO_EXIT_WITH_CODE && ended->number != 0,
    };
    uint64_t weight = 0;

    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        weight = weight << 1 | reasons[i];
    /* Then by run time, in the bits that are left. */
    return weight << (64 - COUNT_OF(reasons)) | run_time(row->profile) >> COUNT_OF(reasons);
}

static void add_process(struct table *table, const struct row *row)
{
    const struct process *process = &row->profile->process;
    const char *state = process_state(row->profile);
    uint32_t number = ending_signal(row->profile);
    char *name = signal_name(number);
    char *ending = number != 0 ? format_text("%s, %s", state, name)
                   : process->exit.kind == KYMO_EXIT_WITH_CODE
                       ? format_text("%s with %" PRIu32, state, process->exit.number)
                       : format_text("%s", state);

    table_add_pid(table, row->profile);
    table_add(table, process->name != NULL ? process->name : "-");
    table_add(table, process->has_totals && process->end_ns >= process->start_ns
                         ? duration_text(process->end_ns - process->start_ns).text
                         : "-");
    table_add(table,
              run_time(row->profile) != 0 ? duration_text(run_time(row->profile)).text : "-");
    table_add(table, count_text(own_stalls(row)).text);
    table_add(table, ending);
    free(ending);
    free(name);
}

void print_processes(const struct profile *first, FILE *out)
{
    if (first->next == NULL)
        return;

    const struct profile *leader = main_process(first);
    struct table table =
        table_of_processes(first, "rlrrrl", "process|life|run time|stalls|at the end");
    row_list rows = gather_rows(first, PROCESS_ROWS);
    size_t count = rows.count;

    for (size_t i = 0; i < count; i++)
        rows.items[i].weight = importance(&rows.items[i], leader);
    sort_rows(&rows);
    while (count > PROCESSES_SHOWN && rows.count > 0 &&
           (rows.count > PROCESSES_SHOWN || rows.items[rows.count - 1].weight == 0))
        rows.count--;
    /* Those that are left go back into order of start. */
    for (size_t i = 0; i < rows.count; i++)
        rows.items[i].weight = 0;
    sort_rows(&rows);
    for (size_t i = 0; i < rows.count; i++)
        add_process(&table, &rows.items[i]);
    print_line(out, "Processes");
    table_print(&table, out);
    print_rest(out, count, rows.count);
    fputc('\n', out);
    free(rows.items);
}
