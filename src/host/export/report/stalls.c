#include "host/export/report/stalls.h"

#include "host/export/report/report.h"
#include "host/export/report/rows.h"
#include "host/export/stall_groups.h"
#include "host/export/stall_words.h"
#include "host/profile/launch.h"
#include "host/util/table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define STALLS_SHOWN 10u
#define GROUPS_SHOWN 8u
#define FRAMES_SHOWN 14u
#define UNCOUNTED_SHOWN 4u

static const struct {
    enum stack_obstacle obstacle;
    const char *advice;
} remedies[] = {
    {OBSTACLE_FOREIGN, "the process is of another pid namespace or architecture. To get them, give "
                       "kymo the pid that the process has where kymo runs"},
    {OBSTACLE_NO_ACCESS, "kymo may not read the process's threads. To get them, run it as root or "
                         "with CAP_SYS_PTRACE, or set kernel.yama.ptrace_scope to 0"},
    {OBSTACLE_NO_PERF,
     "perf events were refused. To get them, record again with this kymo, which can do without"},
    {OBSTACLE_NOT_INFERRED,
     "a running thread gave no perf sample, and its calls could not be inferred from its memory. "
     "To get them, allow perf_event_open, with kernel.perf_event_paranoid at 2 or less"},
    {OBSTACLE_IN_KERNEL, "the thread was computing in the kernel. To get them, set "
                         "kernel.perf_event_paranoid to 1 or less, or run kymo with CAP_PERFMON"},
};

static const struct profile *profile_of(const struct session *process)
{
    return analysis_profile(process->analysis);
}

static void print_longest_run(const struct session *session, FILE *out)
{
    const struct task *longest = NULL;

    for (const struct session *process = session; process != NULL; process = process->next) {
        for (size_t i = 0; i < profile_of(process)->tasks.count; i++) {
            const struct task *task = &profile_of(process)->tasks.items[i];

            if (!task->is_idle && !task->is_unused &&
                task->max_run_ns > (longest != NULL ? longest->max_run_ns : 0))
                longest = task;
        }
    }
    if (longest != NULL)
        print_line(out, "  The longest run was %s, by %s.", duration_text(longest->max_run_ns).text,
                   longest->name);
}

static char *process_text(const struct session *process)
{
    const struct metadata *metadata = &process->recording->metadata;

    return format_text("%s[%" PRIu64 "]",
                       metadata->process_name != NULL ? metadata->process_name : "", metadata->pid);
}

/* A task that hangs records nothing more, so its run can look short. */
static bool may_have_hung(const struct session *process, size_t executor)
{
    return is_death_undated(process) && ends_in_uncounted_run(profile_of(process), executor);
}

static size_t count_unended(const struct session *session)
{
    size_t count = 0;

    for (const struct session *process = session; process != NULL; process = process->next) {
        for (size_t i = 0; i < profile_of(process)->executors.count; i++)
            count += may_have_hung(process, i);
    }
    return count;
}

static void print_unended(const struct session *session, FILE *out)
{
    size_t count = 0;

    for (const struct session *process = session; process != NULL; process = process->next) {
        const struct profile *profile = profile_of(process);

        for (size_t i = 0; i < profile->executors.count; i++) {
            if (!may_have_hung(process, i) || count++ >= STALLS_SHOWN)
                continue;

            bool has_several = process_count(session) > 1;
            char *who = process_text(process);

            print_line(out,
                       "  A run of %s%s%s was open at the last sign of life, and may have lasted "
                       "any time.",
                       profile->tasks.items[profile->executors.items[i].current].name,
                       has_several ? " in " : "", has_several ? who : "");
            free(who);
        }
    }
    print_rest(out, count, STALLS_SHOWN);
}

static bool has_found_no_loop(const struct session *session)
{
    for (const struct session *process = session; process != NULL; process = process->next) {
        const struct profile *profile = profile_of(process);

        for (size_t i = 0; i < profile->executors.count; i++) {
            if (!profile->executors.items[i].is_hidden)
                return false;
        }
        if (!process->recording->metadata.launch.exit.had_agent)
            return false;
    }
    return true;
}

/* It has each reason why there may have been more stalls than were counted. */
static void print_headline(const struct session *session, uint64_t count, FILE *out)
{
    const struct {
        size_t count;
        const char *of_one;
        const char *of_several;
    } doubts[] = {
        {count_unended(session), "run was not seen to end", "runs were not seen to end"},
        {sum_processes(session).unwatched_processes, "process was not watched",
         "processes were not watched"},
    };
    const char *joint = ", but";

    fprintf(out, "Stalls: %s over %s", count != 0 ? count_text(count).text : "none",
            duration_text(profile_of(session)->stall_ns).text);
    for (size_t i = 0; i < COUNT_OF(doubts); i++) {
        if (doubts[i].count == 0)
            continue;
        fprintf(out, "%s %s %s", joint, count_text(doubts[i].count).text,
                doubts[i].count == 1 ? doubts[i].of_one : doubts[i].of_several);
        joint = ", and";
    }
    /* The loop may have been in a process that was not watched. */
    if (count == 0 && doubts[1].count == 0 && has_found_no_loop(session))
        fprintf(out, "%s no event loop was found", joint);
    fputc('\n', out);
}

/* Takes over the text. */
static void add_made_cell(struct table *table, char *text)
{
    table_add(table, text);
    free(text);
}

static const char *open_words(const struct session *process)
{
    if (is_death_undated(process))
        return "or longer: its end was not seen";
    return profile_of(process)->fatal.happened ? "until the end" : "still running";
}

static void print_table(const struct stall_survey *survey, FILE *out)
{
    char *alignments =
        format_text("lr%slr%sl", survey->has_several ? "l" : "", survey->is_explained ? "l" : "");
    char *headings =
        format_text("task|length|%sexecutor|began at (s)|%s", survey->has_several ? "process|" : "",
                    survey->is_explained ? "cause|" : "");
    struct table table = {.alignments = alignments};

    table_add_headings(&table, headings);
    for (size_t i = 0; i < survey->rows.count && i < STALLS_SHOWN; i++) {
        const struct stall_row *row = &survey->rows.items[i];
        const struct profile *profile = profile_of(row->process);

        table_add(&table, profile->tasks.items[row->stall->task].name);
        table_add(&table, duration_text(row->stall->duration_ns).text);
        if (survey->has_several)
            add_made_cell(&table, process_text(row->process));
        table_add(&table, profile->executors.items[row->stall->executor].name);
        table_add(&table, seconds_text(row->stall->start_ns).text);
        if (survey->is_explained)
            add_made_cell(&table, cause_text(row->why));
        table_add(&table, row->stall->is_open ? open_words(row->process) : "");
    }
    table_print(&table, out);
    print_rest(out, survey->count, STALLS_SHOWN);
    free(headings);
    free(alignments);
}

static void print_group(const struct stall_group *group, FILE *out)
{
    const struct stall_sum *sum = &group->sum;
    const struct stall_stack *stack = &sum->why.stack;
    char *cause = cause_text(&sum->why);
    const char *doubt = stack->is_uncertain ? ", probably at" : "";
    size_t size = trunk_size(stack);

    if (sum->count == 1)
        print_line(out, "  1 stall of %s in %s: %s%s", duration_text(sum->total_ns).text,
                   group->task, cause, doubt);
    else
        print_line(out, "  %s stalls in %s, %s in all, the longest %s: %s%s",
                   count_text(sum->count).text, group->task, duration_text(sum->total_ns).text,
                   duration_text(sum->longest_ns).text, cause, doubt);
    for (size_t i = 0; i < size && i < FRAMES_SHOWN; i++)
        print_line(out, "      %s", stack->frames.items[stack->passing_frames + i].text);
    if (size > FRAMES_SHOWN)
        print_line(out, "      and %zu more; see --json", size - FRAMES_SHOWN);
    else if (stack->is_truncated)
        print_line(out, "      (truncated: its callers could not be found)");
    else if (size == 0)
        print_line(out, "      (%s)", sum->why.cause == CAUSE_UNKNOWN ? "not sampled" : "no stack");
    free(cause);
}

static bool is_loop_wait(const char *call)
{
    return strstr(call, "poll") != NULL || strstr(call, "select") != NULL;
}

/* A loop that is left for good looks like one whose last handler never returned. */
static bool may_be_shutdown(const struct session *process, const struct noted_stall *note)
{
    const struct profile *profile = profile_of(process);
    bool is_loop = note->executor < profile->executors.count &&
                   (!profile->executors.items[note->executor].is_hidden ||
                    (profile->fatal.happened &&
                     is_possible_loop(&process->recording->metadata, note->executor)));

    return (note->flags & STALL_IS_BETWEEN_RUNS) != 0 && note->duration_ns > profile->stall_ns &&
           is_loop &&
           (note->why.cause == CAUSE_COMPUTING ||
            (note->why.cause == CAUSE_BLOCKED && note->why.call[0] != '\0' &&
             !is_loop_wait(note->why.call)));
}

static void print_uncounted(const struct session *session, FILE *out)
{
    size_t shown = 0;

    for (const struct session *process = session; process != NULL; process = process->next) {
        const struct noted_stalls *noted = &process->recording->metadata.stalls;

        for (size_t i = 0; i < noted->stalls.count; i++) {
            const struct noted_stall *note = &noted->stalls.items[i];

            if (!may_be_shutdown(process, note) || shown++ >= UNCOUNTED_SHOWN)
                continue;

            char *who = process_text(process);
            char *why = explanation_text(&note->why);

            print_line(
                out,
                "  Not counted as a stall, since it may be start-up or shutdown: %s after the "
                "last wait of %s in %s, %s",
                duration_text(note->duration_ns).text,
                profile_of(process)->executors.items[note->executor].name, who, why);
            free(why);
            free(who);
        }
    }
}

void print_stalls(const struct session *session, FILE *out)
{
    struct stall_survey survey = survey_stalls(session);

    print_headline(session, survey.count, out);
    if (survey.count == 0)
        print_longest_run(session, out);
    else
        print_table(&survey, out);
    print_unended(session, out);
    print_uncounted(session, out);
    for (size_t i = 0; survey.count != 0 && i < COUNT_OF(remedies); i++) {
        if ((survey.obstacles & remedies[i].obstacle) != 0)
            print_line(out, "  Stacks are missing, as %s.", remedies[i].advice);
    }
    if (survey.count != 0 && survey.is_explained) {
        fputs("\nStalls by stack\n", out);
        for (size_t i = 0; i < survey.groups.count && i < GROUPS_SHOWN; i++)
            print_group(&survey.groups.items[i], out);
        print_rest(out, survey.groups.count, GROUPS_SHOWN);
    }
    stall_survey_free(&survey);
}
