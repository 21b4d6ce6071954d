/* The text report's part on stalls. */
#include "host/export/report/report.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define STALLS_SHOWN 10u
#define GROUPS_SHOWN 8u
#define FRAMES_SHOWN 14u
#define UNCOUNTED_SHOWN 4u

/* In "2026-03-02T10:14:07.120+01:00", these are the lengths of the date and of the time. */
#define DATE_SIZE 10
#define TIME_SIZE 12

static const struct {
    enum stack_problem problem;
    const char *advice;
} remedies[] = {
    {STACK_PROBLEM_FOREIGN,
     "the process is of another pid namespace or architecture. To get them, give "
     "kymo the pid that the process has where kymo runs"},
    {STACK_PROBLEM_NO_ACCESS,
     "kymo may not read the process's threads. To get them, run it as root or "
     "with CAP_SYS_PTRACE, or set kernel.yama.ptrace_scope to 0"},
    {STACK_PROBLEM_NO_PERF,
     "perf events were refused. To get them, record again with this kymo, which can do without"},
    {STACK_PROBLEM_NOT_INFERRED,
     "a running thread gave no perf sample, and its calls could not be inferred from its memory. "
     "To get them, allow perf_event_open, with kernel.perf_event_paranoid at 2 or less"},
    {STACK_PROBLEM_IN_KERNEL,
     "the thread was computing in the kernel. To get them, set "
     "kernel.perf_event_paranoid to 1 or less, or run kymo with CAP_PERFMON"},
};

static void print_longest_run(const struct profile *first, FILE *out)
{
    const struct task *longest = NULL;

    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        for (size_t i = 0; i < profile->tasks.count; i++) {
            const struct task *task = &profile->tasks.items[i];

            if (!task->is_idle && !task->is_unused &&
                task->max_run_ns > (longest != NULL ? longest->max_run_ns : 0))
                longest = task;
        }
    }
    if (longest != NULL)
        print_line(out, "  The longest run was %s, by %s.", duration_text(longest->max_run_ns).text,
                   longest->name);
}

static char *process_text(const struct process *process)
{
    return format_text("%s[%" PRIu64 "]", process->name != NULL ? process->name : "", process->pid);
}

static void print_unended(const row_list *executors, FILE *out)
{
    size_t count = 0;

    for (const struct row *row = executors->items;
         row != NULL && row != executors->items + executors->count; row++) {
        const struct profile *profile = row->profile;

        if (!may_have_hung(profile, row->index) || count++ >= STALLS_SHOWN)
            continue;

        char *who = process_text(&profile->process);

        print_line(
            out,
            "  A run of %s%s%s was open at the last sign of life, and may have lasted any time.",
            task_name(profile, profile->executors.items[row->index].current),
            profile->is_one_of_several ? " in " : "", profile->is_one_of_several ? who : "");
        free(who);
    }
    print_rest(out, count, STALLS_SHOWN);
}

static bool had_agent_everywhere(const struct profile *profile)
{
    while (profile != NULL && profile->process.exit.had_agent)
        profile = profile->next;
    return profile == NULL;
}

/* The headline gives each reason why there may have been more stalls than were counted. */
static void print_headline(const struct profile *first, const struct process_sums *sums,
                           const row_list *executors, FILE *out)
{
    uint64_t unended = 0;

    for (size_t i = 0; i < executors->count; i++)
        unended += may_have_hung(executors->items[i].profile, executors->items[i].index);

    const struct {
        uint64_t count;
        const char *of_one;
        const char *of_several;
    } doubts[] = {
        {unended, "run was not seen to end", "runs were not seen to end"},
        {sums->unwatched_processes, "process was not watched", "processes were not watched"},
    };
    const char *joint = ", but";

    fprintf(out, "Stalls: %s over %s", sums->stalls != 0 ? count_text(sums->stalls).text : "none",
            duration_text(first->stall_ns).text);
    for (size_t i = 0; i < COUNT_OF(doubts); i++) {
        if (doubts[i].count == 0)
            continue;
        fprintf(out, "%s %s %s", joint, count_text(doubts[i].count).text,
                doubts[i].count == 1 ? doubts[i].of_one : doubts[i].of_several);
        joint = ", and";
    }
    if (sums->outside.undecided_ns != 0)
        fprintf(out, "%s for %s a loop was either busy or stalled", joint,
                duration_text(sums->outside.undecided_ns).text);
    /* The loop may have been in a process that was not watched. */
    if (sums->stalls == 0 && sums->unwatched_processes == 0 && executors->count == 0 &&
        had_agent_everywhere(first))
        fprintf(out, "%s no event loop was found", joint);
    fputc('\n', out);
}

static const char *open_words(const struct profile *profile)
{
    if (is_end_undated(profile))
        return "or longer: its end was not seen";
    return profile->fatal.happened ? "until the end" : "still running";
}

/* The local time, with the date only where that is not the one in the report's title. */
static char *clock_text(const struct profile *first, uint64_t unix_ns)
{
    struct short_text time = local_time_text(unix_ns);
    bool is_same_day = strncmp(time.text, local_time_text(start_time(first)).text, DATE_SIZE) == 0;

    if (unix_ns == 0)
        return copy_text("-");
    return format_text("%.*s%s%.*s", is_same_day ? 0 : DATE_SIZE, time.text, is_same_day ? "" : " ",
                       TIME_SIZE, time.text + DATE_SIZE + 1);
}

static void print_table(const struct profile *first, uint64_t count, bool has_several,
                        bool has_causes, FILE *out)
{
    row_list rows = gather_rows(first, STALL_ROWS);
    bool has_times = start_time(first) != 0;
    char *alignments = format_text("lr%slr%s%sl", has_several ? "l" : "", has_times ? "r" : "",
                                   has_causes ? "l" : "");
    char *headings =
        format_text("task|length|%sexecutor|began at (s)|%s%s", has_several ? "process|" : "",
                    has_times ? "time|" : "", has_causes ? "cause|" : "");
    struct table table = {.alignments = alignments};

    table_add_headings(&table, headings);
    for (size_t i = 0; i < rows.count && i < STALLS_SHOWN; i++) {
        const struct profile *profile = rows.items[i].profile;
        const struct stall *stall = stall_of(&rows.items[i]);

        table_add(&table, stall_task_name(profile, stall));
        table_add(&table, duration_text(stall->run.duration_ns).text);
        if (has_several)
            table_take(&table, process_text(&profile->process));
        table_add(&table, profile->executors.items[stall->run.executor].name);
        table_add(&table, seconds_text(stall->run.start_ns).text);
        if (has_times)
            table_take(&table, clock_text(first, time_of_day(&profile->process.clocks,
                                                             stall->run.start_ns)));
        if (has_causes)
            table_take(&table, cause_text(stall));
        table_add(&table, stall->run.is_open ? open_words(profile) : "");
    }
    table_print(&table, out);
    print_rest(out, count, STALLS_SHOWN);
    free(headings);
    free(alignments);
    free(rows.items);
}

size_t print_frames(const struct stack *stack, uint32_t end, size_t most, int indent, FILE *out)
{
    size_t count = 0;

    for (uint32_t i = stack != NULL ? stack->varying : 0; i < end; i++) {
        size_t earlier = 0;
        size_t times = 0;

        for (uint32_t other = stack->varying; other < end; other++)
            *(other < i ? &earlier : &times) +=
                is_same_place(stack->frames[i], stack->frames[other]);
        if (earlier != 0 || count++ >= most)
            continue;
        print_line(out, times > 1 ? "%*s%s (%zu times)" : "%*s%s", indent, "",
                   brief_frame_text(stack->frames[i]).text, times);
    }
    return count > most ? count - most : 0;
}

/* Of the frames that were folded inside the user's, the call into the library says the most. */
static void print_library_call(const struct stack *stack, FILE *out)
{
    const struct frame *entry = NULL;
    size_t count = 0;

    for (; stack->unfolded->frames[count] != stack->frames[0]; count++) {
        const struct frame *frame = stack->unfolded->frames[count];

        if (frame->language != LANGUAGE_NATIVE || (frame->flags & FRAME_IS_PACKAGE) != 0)
            entry = frame;
    }
    if (entry != NULL && entry->function != NULL)
        print_line(out, "      (in a library's %s)", brief_frame_text(entry).text);
}

static void print_trunk(const struct stack *stack, enum cause cause, FILE *out)
{
    if (stack != NULL && stack->unfolded != NULL && stack->varying == 0)
        print_library_call(stack, out);

    size_t more = print_frames(stack, stack_depth(stack), FRAMES_SHOWN, 6, out);

    if (more != 0)
        print_line(out, "      and %zu more; see --json", more);
    else if (stack_has(stack, STACK_IS_TRUNCATED))
        print_line(out, "      (truncated: its callers could not be found)");
    else if (trunk_depth(stack) == 0)
        print_line(out, "      (%s)", cause == CAUSE_UNKNOWN ? "not sampled" : "no stack");
}

/* The first branch is printed whole, and each other one up to where it joins the first. */
static void print_branches(const struct merged_group *group, const struct branch *branches,
                           size_t count, FILE *out)
{
    for (size_t i = 0; i < count; i++) {
        const struct stack *stack = branches[i].stack;
        uint32_t shared = i != 0 ? shared_trunk_depth(stack, branches[0].stack) : 0;
        const char *call = branches[i].call.text;

        print_line(out, "    %s%s%s%s, %sat", duration_text(branches[i].weight_ns).text,
                   group->count > 1 ? " of one" : "", call[0] != '\0' ? " blocked in " : "", call,
                   stack_has(stack, STACK_IS_UNCERTAIN) ? "probably " : "");
        if (shared != 0)
            print_frames(stack, stack->count - shared + 1, FRAMES_SHOWN, 6, out);
        else
            print_trunk(stack, group->example->cause, out);
    }
}

void print_stall_group(const struct merged_group *group, FILE *out)
{
    const struct stall *stall = group->example;
    struct branch branches[BRANCHES_MAX];
    size_t count = find_branches(stall, branches);
    char *cause = cause_text(stall);
    char *split = split_text(stall);
    char *wait = wait_text(&stall->waiting_for);
    char *why = format_text(
        "%s%s%s%s%s", cause, split != NULL ? " (" : "", split != NULL ? split : "",
        split != NULL ? ")" : "",
        count == 0 && stack_has(stall->stack, STACK_IS_UNCERTAIN) ? ", probably at" : "");

    if (group->count == 1)
        print_line(out, "  1 stall of %s in %s: %s", duration_text(group->total_ns).text,
                   group->task, why);
    else
        print_line(out, "  %s stalls in %s, %s in all, the longest %s: %s",
                   count_text(group->count).text, group->task, duration_text(group->total_ns).text,
                   duration_text(group->longest_ns).text, why);
    if (count == 0)
        print_trunk(stall->stack, stall->cause, out);
    print_branches(group, branches, count, out);
    if (wait != NULL)
        print_line(out, "    %saiting for %s%s", group->count > 1 ? "The longest was w" : "W", wait,
                   stall->waiting_for.stack == NULL                          ? ""
                   : stack_has(stall->waiting_for.stack, STACK_IS_UNCERTAIN) ? ", probably at"
                                                                             : ", at");
    if (stall->waiting_for.stack != NULL)
        print_trunk(stall->waiting_for.stack, stall->cause, out);
    if (stall->test != NULL)
        print_line(out, "    During %s", stall->test);
    while (count > 0)
        stack_release(branches[--count].stack);
    free(wait);
    free(why);
    free(split);
    free(cause);
}

static void print_uncounted(const struct profile *first, FILE *out)
{
    size_t shown = 0;

    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        for (size_t i = 0; i < profile->uncounted.count && shown++ < UNCOUNTED_SHOWN; i++) {
            const struct stall *stall = &profile->uncounted.items[i];
            char *who = process_text(&profile->process);
            char *why = stall_summary(stall);

            print_line(
                out,
                "  Not counted as a stall, since it may be %s: %s after a wait of %s in %s, %s",
                profile->executors.items[stall->run.executor].may_block ? "a wait for its turn"
                : profile->process.outside.undecided_ns != 0            ? "many short runs"
                                                                        : "start-up or shutdown",
                duration_text(stall->run.duration_ns).text,
                profile->executors.items[stall->run.executor].name, who, why);
            free(why);
            free(who);
        }
    }
}

void print_stalls(const struct profile *first, FILE *out)
{
    const struct process_sums sums = sum_processes(first);
    row_list executors = gather_rows(first, EXECUTOR_ROWS);
    merged_groups groups = merge_stall_groups(first);
    bool has_several = executors.count != 0 &&
                       executors.items[0].profile != executors.items[executors.count - 1].profile;
    bool has_causes = false;

    for (size_t i = 0; i < groups.count; i++)
        has_causes |= groups.items[i].example->cause != CAUSE_UNKNOWN;
    print_headline(first, &sums, &executors, out);
    if (sums.stalls == 0)
        print_longest_run(first, out);
    else
        print_table(first, sums.stalls, has_several, has_causes, out);
    print_unended(&executors, out);
    print_uncounted(first, out);
    for (size_t i = 0; sums.stalls != 0 && i < COUNT_OF(remedies); i++) {
        if ((sums.stack_problems & remedies[i].problem) != 0)
            print_line(out, "  Stacks are missing, as %s.", remedies[i].advice);
    }
    if ((sums.stack_problems & STACK_PROBLEM_UNKNOWN_VERSION) != 0)
        print_line(out,
                   "  Stacks have only native frames, as kymo does not know this version of the "
                   "interpreter. It knows CPython 3.9 to 3.14 with the GIL, and Node 18 to 24.");
    if (sums.stalls != 0 && has_causes) {
        fputs("\nStalls by stack\n", out);
        for (size_t i = 0; i < groups.count && i < GROUPS_SHOWN; i++)
            print_stall_group(&groups.items[i], out);
        print_rest(out, groups.count, GROUPS_SHOWN);
    }
    free(groups.items);
    free(executors.items);
}
