/* The report's problems, the states of a preemptive kernel's tasks, and the interrupts. */
#include "host/export/report/report.h"

#include <inttypes.h>
#include <stdlib.h>

#define PROBLEMS_SHOWN 10u
#define STATES_SHOWN 40u
#define INTERRUPTS_SHOWN 10u

static const char *const kind_words[] = {"starved", "deadlock", "inversion", "missed_deadline"};

static const struct problem *problem_of(const struct row *row)
{
    return &row->profile->problems.items[row->index];
}

static char *problem_text(const struct profile *profile, const struct problem *problem)
{
    const char *task = task_name(profile, problem->task);
    const char *holder = task_name(profile, problem->holder);
    const char *waited = problem->is_open ? "has waited" : "waited";

    if (problem->kind == PROBLEM_STARVED)
        return format_text("Starved: %s %s %s to run", task, waited,
                           duration_text(problem->duration_ns).text);
    if (problem->kind == PROBLEM_MISSED_DEADLINE)
        return format_text(
            "Missed deadline: %s %s %s, and has %s", task, problem->is_open ? "has taken" : "took",
            duration_text(problem->duration_ns).text, duration_text(problem->deadline_ns).text);
    return format_text("%s: %s %s %s for %s, held by %s%s",
                       problem->kind == PROBLEM_DEADLOCK ? "Deadlock" : "Priority inversion", task,
                       waited, duration_text(problem->duration_ns).text,
                       problem->object != NULL ? problem->object : "a lock",
                       problem->kind == PROBLEM_INVERSION ? "the less urgent " : "", holder);
}

/* How many rows are of the same kind and task as this one, or 0 if an earlier one is. */
static size_t count_alike(const row_list *rows, size_t index)
{
    const struct row *own = &rows->items[index];
    size_t count = 0;

    for (size_t i = 0; i < rows->count; i++) {
        const struct row *row = &rows->items[i];

        if (row->profile != own->profile || problem_of(row)->kind != problem_of(own)->kind ||
            problem_of(row)->task != problem_of(own)->task)
            continue;
        if (i < index)
            return 0;
        count++;
    }
    return count;
}

void print_problems(const struct profile *first, FILE *out)
{
    row_list rows = gather_rows(first, PROBLEM_ROWS);
    uint64_t count = sum_processes(first).problems;
    size_t shown = 0;

    if (count != 0)
        print_line(out, "Problems: %s", count_text(count).text);
    else if (first->final_states.count != 0)
        print_line(out, "Problems: none");
    for (size_t i = 0; i < rows.count && shown < PROBLEMS_SHOWN; i++) {
        const struct problem *problem = problem_of(&rows.items[i]);
        size_t alike = count_alike(&rows, i);

        if (alike == 0)
            continue;

        char *text = problem_text(rows.items[i].profile, problem);
        char *shares = shares_text(rows.items[i].profile, problem->blamed, problem->duration_ns,
                                   problem->is_estimate);

        shown++;
        print_line(out, "  %s, from %s s%s%s", text, seconds_text(problem->start_ns).text,
                   problem->is_open ? " to the end" : "",
                   alike > 1 ? "; the worst of several" : "");
        if (problem->kind != PROBLEM_DEADLOCK)
            print_line(out, "    The time went to %s", shares);
        free(shares);
        free(text);
    }
    if (count != 0 || first->final_states.count != 0)
        fputc('\n', out);
    free(rows.items);
}

void print_task_states(const struct profile *first, FILE *out)
{
    row_list rows = gather_rows(first, FINAL_STATE_ROWS);
    struct table table = {0};

    if (rows.count != 0) {
        table =
            table_of_processes(first, "rlrlrrl", "task|priority|state|for|stack unused|waits for");
        print_line(out, "Tasks at the end");
    }
    for (size_t i = 0; i < rows.count && i < STATES_SHOWN; i++) {
        const struct profile *profile = rows.items[i].profile;
        const struct final_state *state = &profile->final_states.items[rows.items[i].index];
        const struct task *task = &profile->tasks.items[state->task];

        table_add_pid(&table, profile);
        table_add(&table, task->name);
        table_take(&table, format_text("%" PRId32, state->priority));
        table_add(&table, activity_word(state->activity));
        table_add(&table, duration_text(state->duration_ns).text);
        table_take(&table, task->stack_bytes == 0
                               ? copy_text("-")
                               : format_text("%" PRIu32 " of %" PRIu32 " B", task->stack_unused,
                                             task->stack_bytes));
        table_take(&table,
                   format_text("%s%s%s", state->object != NULL ? state->object : "",
                               state->holder != NO_INDEX ? ", held by " : "",
                               state->holder != NO_INDEX ? task_name(profile, state->holder) : ""));
    }
    if (rows.count != 0) {
        table_print(&table, out);
        print_rest(out, rows.count, STATES_SHOWN);
        fputc('\n', out);
    }
    if ((first->heap.peak_bytes | first->heap.failures) != 0) {
        print_line(out, "Heap: %s B in use, %s B at the most, and %s failed allocation%s",
                   count_text(first->heap.bytes).text, count_text(first->heap.peak_bytes).text,
                   count_text(first->heap.failures).text, plural(first->heap.failures));
        fputc('\n', out);
    }
    free(rows.items);
}

static double rate_of(const struct profile *profile, const struct interrupt *interrupt)
{
    return (double)interrupt->count * 1e9 / (double)later_of(profile->interrupts_span_ns, 1);
}

void print_interrupts(const struct profile *first, FILE *out)
{
    row_list rows = gather_rows(first, INTERRUPT_ROWS);

    if (rows.count == 0)
        return;

    struct table table =
        table_of_processes(first, "rlrrrr", "interrupt|count|total|longest|a second");

    print_line(out, "Interrupts, in %s",
               duration_text(rows.items[0].profile->interrupts_span_ns).text);
    for (size_t i = 0; i < rows.count && i < INTERRUPTS_SHOWN; i++) {
        const struct profile *profile = rows.items[i].profile;
        const struct interrupt *interrupt = &profile->interrupts.items[rows.items[i].index];

        table_add_pid(&table, profile);
        table_add(&table, interrupt->name);
        table_add(&table, count_text(interrupt->count).text);
        table_add(&table, duration_text(interrupt->total_ns).text);
        table_add(&table, duration_text(interrupt->max_ns).text);
        table_take(&table, format_text("%.1f", rate_of(profile, interrupt)));
    }
    table_print(&table, out);
    print_rest(out, rows.count, INTERRUPTS_SHOWN);
    fputc('\n', out);
    free(rows.items);
}

static json_object *problem_object(const struct profile *profile, size_t index)
{
    const struct problem *problem = &profile->problems.items[index];
    json_object *row = json_new();
    json_object *blamed = json_new_list();

    for (size_t i = 0; i < SHARES_KEPT && problem->blamed[i].run_ns != 0; i++) {
        json_object *share = json_new();

        json_set(share, "task", json_text(task_name(profile, problem->blamed[i].task)));
        json_set(share, "ns", json_number(problem->blamed[i].run_ns));
        json_append(blamed, share);
    }
    json_set(row, "kind", json_text(kind_words[problem->kind]));
    json_set(row, "task", json_text(task_name(profile, problem->task)));
    json_set(row, "object", json_text(problem->object));
    json_set(row, "holder", json_text(task_name(profile, problem->holder)));
    json_set(row, "start_ns", json_number(problem->start_ns));
    json_set(row, "duration_ns", json_number(problem->duration_ns));
    json_set(row, "deadline_ns",
             problem->deadline_ns != 0 ? json_number(problem->deadline_ns) : NULL);
    json_set(row, "still_open", json_flag(problem->is_open));
    json_set(row, "blamed", blamed);
    json_set(row, "blamed_is_estimate", json_flag(problem->is_estimate));
    return with_pid(profile, row);
}

static json_object *state_object(const struct profile *profile, size_t index)
{
    const struct final_state *state = &profile->final_states.items[index];
    json_object *row = json_new();

    json_set(row, "task", json_text(task_name(profile, state->task)));
    json_set(row, "priority", require_memory(json_object_new_int(state->priority)));
    json_set(row, "state", json_text(activity_word(state->activity)));
    json_set(row, "duration_ns", json_number(state->duration_ns));
    json_set(row, "object", json_text(state->object));
    json_set(row, "holder", json_text(task_name(profile, state->holder)));
    return with_pid(profile, row);
}

static json_object *interrupt_object(const struct profile *profile, size_t index)
{
    const struct interrupt *interrupt = &profile->interrupts.items[index];
    json_object *row = json_new();

    json_set(row, "name", json_text(interrupt->name));
    json_set(row, "vector", json_number(interrupt->vector));
    json_set(row, "count", json_number(interrupt->count));
    json_set(row, "total_ns", json_number(interrupt->total_ns));
    json_set(row, "max_ns", json_number(interrupt->max_ns));
    json_set(row, "per_second",
             require_memory(json_object_new_double(rate_of(profile, interrupt))));
    return with_pid(profile, row);
}

void write_scheduling_members(const struct profile *first, struct json_document *out)
{
    json_write_member(out, "problem_count", json_number(sum_processes(first).problems));
    write_rows(first, "problems", PROBLEM_ROWS, PROBLEMS_KEPT, problem_object, out);
    write_rows(first, "task_states", FINAL_STATE_ROWS, SIZE_MAX, state_object, out);
    write_rows(first, "interrupts", INTERRUPT_ROWS, SIZE_MAX, interrupt_object, out);
    if ((first->heap.peak_bytes | first->heap.failures) == 0)
        return;

    json_object *heap = json_new();

    json_set(heap, "bytes", json_number(first->heap.bytes));
    json_set(heap, "peak_bytes", json_number(first->heap.peak_bytes));
    json_set(heap, "failures", json_number(first->heap.failures));
    json_write_member(out, "kernel_heap", heap);
}
