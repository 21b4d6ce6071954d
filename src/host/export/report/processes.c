#include "host/export/report/processes.h"

#include "host/export/report/report.h"
#include "host/export/report/rows.h"
#include "host/profile/death.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#define PROCESSES_SHOWN 10u

/* Past these, the endings of crashes are one line each, and then only counted. */
#define ENDINGS_IN_FULL 3u
#define ENDINGS_SHOWN 20u

/* In rising order of what it tells. */
enum death_rank {
    NO_DEATH,
    HELPER_KILLED,
    MAIN_KILLED,
    HELPER_CRASHED,
    MAIN_CRASHED
};

static const struct fatal *fatal_of(const struct session *process)
{
    return &analysis_profile(process->analysis)->fatal;
}

static enum death_rank rank_death(const struct session *process, const struct session *leader)
{
    const struct fatal *fatal = fatal_of(process);

    if (!fatal->happened || analysis_profile(process->analysis)->ends_outside_range)
        return NO_DEATH;
    if (process == leader)
        return is_crash(fatal) ? MAIN_CRASHED : MAIN_KILLED;
    if (is_crash(fatal))
        return HELPER_CRASHED;
    /* This is how shells and servers end their helpers. */
    return fatal->signal == SIGTERM || fatal->signal == SIGPIPE || fatal->signal == SIGINT ||
                   fatal->signal == SIGHUP
               ? NO_DEATH
               : HELPER_KILLED;
}

const struct session *most_telling_death(const struct session *first)
{
    const struct session *leader = main_process(first);
    const struct session *found = NULL;
    enum death_rank best = NO_DEATH;

    for (const struct session *process = first; process != NULL; process = process->next) {
        enum death_rank rank = rank_death(process, leader);

        if (rank > best ||
            (rank == best && found != NULL && fatal_of(process)->ns < fatal_of(found)->ns)) {
            found = process;
            best = rank;
        }
    }
    return found;
}

json_object *fatal_object(const struct session *process)
{
    const struct profile *profile = analysis_profile(process->analysis);
    const struct fatal *fatal = &profile->fatal;

    if (!fatal->happened)
        return NULL;

    json_object *object = json_new();
    json_object *stack = json_new_list();
    char *reason = fatal_reason(fatal);
    struct named_stack found = name_fatal_stack(process);

    for (size_t i = 0; i < found.frames.count; i++)
        json_append(stack, json_text(found.frames.items[i]));
    named_stack_free(&found);
    json_set(object, "reason", json_text(reason));
    json_set(object, "code", fatal->has_code ? json_hex(fatal->code) : NULL);
    json_set(object, "task",
             json_text(fatal->task != NO_INDEX ? profile->tasks.items[fatal->task].name : NULL));
    json_set(object, "stack", stack);
    json_set(object, "ns", json_number(fatal->ns));
    json_set(object, "cpu", json_number(fatal->processor));
    json_set(object, "in_interrupt", json_flag(fatal->in_interrupt));
    if (fatal->signal != 0) {
        json_set(object, "tid", fatal->is_seen_from_outside ? NULL : json_number(fatal->thread));
        json_set(object, "stack_truncated", json_flag(!found.is_whole));
    }
    if (process->recording->metadata.pid != 0)
        json_set(object, "pid", json_number(process->recording->metadata.pid));
    free(reason);
    return object;
}

json_object *process_object(const struct session *process)
{
    const struct metadata *metadata = &process->recording->metadata;
    const struct noted_exit *ended = &metadata->launch.exit;
    const struct profile *profile = analysis_profile(process->analysis);
    uint32_t number = ending_signal(metadata, profile);
    char *name = number != 0 ? signal_name(number) : NULL;
    json_object *row = json_new();

    json_set(row, "pid", json_number(metadata->pid));
    json_set(row, "name", json_text(metadata->process_name));
    json_set(row, "start_ns", json_number(metadata->start_ns));
    json_set(row, "end_ns", metadata->has_totals ? json_number(metadata->end_ns) : NULL);
    json_set(row, "ended", json_text(process_state(metadata, profile)));
    json_set(row, "kymo_run_ns", json_number(profile->self_ns));
    json_set(row, "exit_code",
             ended->kind == KYMO_EXIT_WITH_CODE ? json_number(ended->number) : NULL);
    json_set(row, "signal", json_text(name));
    json_set(row, "parent_pid", ended->parent_pid != 0 ? json_number(ended->parent_pid) : NULL);
    json_set(row, "fatal", fatal_object(process));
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

/* Those that were left out are counted with the process that has the note, but are not its own. */
static uint64_t own_stalls(const struct row *row)
{
    return row->profile->stall_count - row->profile->left_out_stalls;
}

/* Zero for a process that there is nothing to say of. */
static uint64_t importance(const struct row *row, const struct session *leader)
{
    const struct noted_exit *ended = &row->process->recording->metadata.launch.exit;
    const bool reasons[] = {
        row->process == leader,
        rank_death(row->process, leader) != NO_DEATH,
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
    const struct metadata *metadata = &row->process->recording->metadata;
    const char *state = process_state(metadata, row->profile);
    uint32_t number = ending_signal(metadata, row->profile);
    char *name = signal_name(number);
    char *ending = number != 0 ? format_text("%s, %s", state, name)
                   : metadata->launch.exit.kind == KYMO_EXIT_WITH_CODE
                       ? format_text("%s with %" PRIu32, state, metadata->launch.exit.number)
                       : format_text("%s", state);

    table_add_pid(table, row->process);
    table_add(table, metadata->process_name != NULL ? metadata->process_name : "-");
    table_add(table, metadata->has_totals && metadata->end_ns >= metadata->start_ns
                         ? duration_text(metadata->end_ns - metadata->start_ns).text
                         : "-");
    table_add(table,
              run_time(row->profile) != 0 ? duration_text(run_time(row->profile)).text : "-");
    table_add(table, count_text(own_stalls(row)).text);
    table_add(table, ending);
    free(ending);
    free(name);
}

void print_processes(const struct session *first, FILE *out)
{
    if (first->next == NULL)
        return;

    const struct session *leader = main_process(first);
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

static void print_short_ending(const struct session *process, FILE *out)
{
    char *label = process_label(process);
    char *reason = fatal_reason(fatal_of(process));
    struct named_stack stack = name_fatal_stack(process);

    print_line(out, "Ending of %s: %s at %s s%s%s", label, reason,
               seconds_text(fatal_of(process)->ns).text, stack.frames.count != 0 ? " in " : "",
               stack.frames.count != 0 ? stack.frames.items[0] : "");
    named_stack_free(&stack);
    free(reason);
    free(label);
}

static void print_whole_ending(const struct session *process, FILE *out)
{
    print_ending(process, out);
    print_last_events(process, out);
}

void print_endings(const struct session *first, FILE *out)
{
    const struct session *leader = main_process(first);
    const struct session *telling = most_telling_death(first);
    size_t count = telling != NULL && telling != leader;

    print_whole_ending(leader, out);
    if (count != 0) {
        fputc('\n', out);
        print_whole_ending(telling, out);
    }
    for (const struct session *process = first; process != NULL; process = process->next) {
        if (process == leader || process == telling || rank_death(process, leader) < HELPER_CRASHED)
            continue;
        if (count <= ENDINGS_IN_FULL)
            fputc('\n', out);
        if (count < ENDINGS_SHOWN)
            (count < ENDINGS_IN_FULL ? print_whole_ending : print_short_ending)(process, out);
        count++;
    }
    print_rest(out, count, ENDINGS_SHOWN);
}
