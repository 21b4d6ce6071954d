/* The part of the report that says how it ended. */
#include "host/export/report/report.h"

#include <inttypes.h>
#include <stdlib.h>

#define FRAMES_SHOWN 16u

/* After the first limit each crash gets one line, and after the second it is only counted. */
#define ENDINGS_IN_FULL 3u
#define ENDINGS_SHOWN 20u

static bool is_truncated(const struct stack *stack)
{
    return stack == NULL || stack_has(stack, STACK_IS_TRUNCATED);
}

static void print_signal(const struct profile *profile, const char *title, const char *reason,
                         FILE *out)
{
    const struct fatal *fatal = &profile->fatal;
    const char *task = task_name(profile, fatal->task);
    const char *thread = fatal->thread_name;

    if (fatal->signal_code > 0)
        print_line(out, "%s: %s at address 0x%" PRIx64 "%s", title, reason, fatal->code,
                   fatal->is_stack_overflow ? ", which looks like a stack overflow" : "");
    else
        print_line(out, "%s: %s, sent by a process or by itself", title, reason);
    print_line(out, "  At %s s in thread %" PRIu32 "%s%s%s, %s%s.", seconds_text(fatal->ns).text,
               fatal->thread, thread != NULL ? " (" : "", thread != NULL ? thread : "",
               thread != NULL ? ")" : "", task != NULL ? "in " : "outside any run",
               task != NULL ? task : "");
}

static void print_fatal_error(const struct profile *profile, const char *title, const char *reason,
                              FILE *out)
{
    bool has_cores = profile->target.is_firmware;
    const struct fatal *fatal = &profile->fatal;
    const char *task = task_name(profile, fatal->task);

    if (!fatal->has_code)
        print_line(out, "%s: fatal error, source %s; its code was lost", title, reason);
    else if (fatal->source == FATAL_SOURCE_EXIT)
        print_line(out, "%s: exit with code %" PRId32, title, (int32_t)fatal->code);
    else if (has_cores)
        print_line(out, "%s: fatal error, code 0x%" PRIx64, title, fatal->code);
    else
        print_line(out, "%s: fatal error, source %s, code 0x%" PRIx64, title, reason, fatal->code);
    print_line(out, "  At %s s on %s%" PRIu32 "%s%s%s.", seconds_text(fatal->ns).text,
               has_cores ? "core " : "cpu", fatal->processor,
               fatal->in_interrupt ? ", inside an interrupt" : "",
               task == NULL                                          ? ""
               : fatal->in_interrupt && !fatal->is_task_in_interrupt ? " of "
                                                                     : ", in ",
               task != NULL ? task : "");
}

static void print_fatal(const struct profile *profile, const char *title, size_t frames, FILE *out)
{
    char *reason = fatal_reason(&profile->fatal);
    const struct stack *stack = profile->fatal.stack;

    if (profile->fatal.signal != 0)
        print_signal(profile, title, reason, out);
    else
        print_fatal_error(profile, title, reason, out);

    size_t more = print_frames(stack, stack_depth(stack), frames, 4, out);

    if (frames != 0)
        print_rest(out, more, 0);
    if (frames != 0 && profile->fatal.signal != 0 && is_truncated(stack) && more == 0)
        print_line(out, "    (the rest of the stack is not known)");
    free(reason);
}

static void print_last_events(const struct profile *profile, FILE *out)
{
    struct table table = {.alignments = "rlll"};

    if (profile->last_events.count == 0)
        return;
    fputc('\n', out);
    print_line(out, "Last events%s",
               profile->fatal.signal != 0 && !profile->fatal.is_seen_from_outside
                   ? " of that thread"
                   : "");
    table_add_headings(&table, "at (s)|task|event|data");
    for (size_t i = 0; i < profile->last_events.count; i++) {
        const struct last_event *last = &profile->last_events.items[i];
        const char *task = task_name(profile, last->task);
        char *detail = event_detail(profile, &last->event, last->code);

        table_add(&table, seconds_text(last->event.ns).text);
        table_add(&table, task != NULL ? task : "-");
        table_add(&table, last->name);
        table_add(&table, detail);
        free(detail);
    }
    table_print(&table, out);
}

static void print_open_runs(const struct profile *profile, FILE *out)
{
    size_t count = 0;

    for (size_t i = 0; i < profile->executors.count; i++) {
        const struct executor *executor = &profile->executors.items[i];

        if (executor->current == NO_INDEX || executor->is_hidden || count++ >= FRAMES_SHOWN)
            continue;
        if (is_end_undated(profile))
            print_line(out, "  %s was still in a run of %s, which may have hung.", executor->name,
                       task_name(profile, executor->current));
        else
            print_line(out, "  %s had been in a run of %s for %s.", executor->name,
                       task_name(profile, executor->current),
                       duration_text(executor->running_ns).text);
    }
    print_rest(out, count, FRAMES_SHOWN);
    for (unsigned core = 0; core < 32; core++) {
        if (profile->cores_in_handlers >> core & 1)
            print_line(out, "  Core %u was inside an interrupt's handler, which may have hung.",
                       core);
    }
}

/* Prints the exit status that the parent saw. */
static void print_exit(const struct process *process, const char *start, FILE *out)
{
    const struct process_exit *ended = &process->exit;
    char *name = signal_name(ended->number);

    if (ended->kind == KYMO_EXIT_WITH_CODE)
        print_line(out, "%s it exited with code %" PRIu32 " at %s s", start, ended->number,
                   seconds_text(process->end_ns).text);
    else
        print_line(out, "%s it was killed by %s at %s s%s", start, name,
                   seconds_text(process->end_ns).text,
                   ended->dumped_core ? ", and dumped core" : "");
    free(name);
}

static const char *ending_phrase(const struct process *process)
{
    static const char *const phrases[KYMO_ENDINGS + 1] = {
        [KYMO_ENDING_SAVED] = "saved by the running program at",
        [KYMO_ENDING_WATCHED] = "none; it was still running at",
        [KYMO_ENDING_STOPPED] = "none; it was stopped by a signal or a debugger when read, at",
        [KYMO_ENDING_CLOSED] = "it exited or called kymo_stop, after its last sign of life at",
        [KYMO_ENDING_DEAD] =
            "it was killed, crashed or called _exit, after its last sign of life at",
        [KYMO_ENDING_REPLACED] = "it called exec, after its last sign of life at",
        [KYMO_ENDINGS] = "not known; the totals are as of",
    };
    static const char *const dated_phrases[KYMO_ENDINGS + 1] = {
        [KYMO_ENDING_CLOSED] = "it exited at",
        [KYMO_ENDING_DEAD] = "it was killed, crashed or called _exit at",
        [KYMO_ENDING_REPLACED] = "it called exec at",
    };

    return process->exit.was_seen && dated_phrases[process->ending] != NULL
               ? dated_phrases[process->ending]
               : phrases[process->ending];
}

static const char *firmware_phrase(const struct process *process)
{
    return process->ending == KYMO_ENDING_SAVED ? "no fatal error; the running target dumped it at"
           : process->ending == KYMO_ENDING_DEAD
               ? "the target was reset, at an unknown time after its last sign of life at"
               : "its memory was copied at an unknown time after its last sign of life at";
}

const char *firmware_state(const struct profile *profile)
{
    const struct process *process = &profile->process;

    return profile->fatal.happened                                        ? "crashed"
           : !process->has_totals || process->ending == KYMO_ENDING_SAVED ? "running"
           : process->ending == KYMO_ENDING_DEAD                          ? "reset"
                                                                          : "unknown";
}

static void print_cause(const struct profile *profile, const char *title, size_t frames, FILE *out)
{
    const struct process *process = &profile->process;
    const struct process_exit *ended = &process->exit;
    const struct fatal *fatal = &profile->fatal;
    char *start = format_text("%s:", title);

    if (profile->ends_outside_range) {
        print_line(out, "%s %s outside this range, at %s s", start,
                   fatal->happened ? "it died" : "the recording ends",
                   seconds_text(profile->ending_ns).text);
    } else if (fatal->happened && !fatal->is_seen_from_outside) {
        print_fatal(profile, title, frames, out);
        if (ended->dumped_core || ending_signal(profile) != fatal->signal)
            print_exit(process, "  Then", out);
    } else if (ended->kind != KYMO_EXIT_UNKNOWN) {
        print_exit(process, start, out);
    } else if (process->has_totals) {
        print_line(out, "%s %s %s s", start,
                   profile->target.is_firmware ? firmware_phrase(process) : ending_phrase(process),
                   seconds_text(process->end_ns).text);
    } else {
        print_line(out, "%s no fatal error was recorded", start);
    }
    free(start);
}

void print_ending(const struct profile *profile, size_t frames, FILE *out)
{
    const struct process *process = &profile->process;
    char *label = process_label(&profile->process);
    char *title = format_text("Ending of %s", label);

    print_cause(profile, profile->is_one_of_several ? title : "Ending", frames, out);
    free(title);
    free(label);
    if (profile->ends_outside_range)
        return;
    if (process->fibers.last_fatal != KYMO_NO_FATAL)
        print_line(out, "  The fiber runtime aborted it: %s.",
                   fatal_class_word(process->fibers.last_fatal));
    if (is_end_undated(profile) || profile->fatal.is_seen_from_outside)
        print_open_runs(profile, out);
}

static void print_short_ending(const struct profile *profile, FILE *out)
{
    char *label = process_label(&profile->process);
    char *reason = fatal_reason(&profile->fatal);
    const struct stack *stack = profile->fatal.stack;

    print_line(out, "Ending of %s: %s at %s s%s%s", label, reason,
               seconds_text(profile->fatal.ns).text, stack != NULL ? " in " : "",
               stack != NULL ? brief_frame_text(stack->frames[0]).text : "");
    free(reason);
    free(label);
}

static void print_whole_ending(const struct profile *profile, FILE *out)
{
    print_ending(profile, FRAMES_SHOWN, out);
    print_last_events(profile, out);
}

void print_endings(const struct profile *first, FILE *out)
{
    const struct profile *leader = main_process(first);
    const struct profile *severest = most_severe_death(first);
    size_t count = severest != NULL && severest != leader;

    print_whole_ending(leader, out);
    if (count != 0) {
        fputc('\n', out);
        print_whole_ending(severest, out);
    }
    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        if (profile == leader || profile == severest ||
            rank_death(profile, leader) < HELPER_CRASHED)
            continue;
        if (count <= ENDINGS_IN_FULL)
            fputc('\n', out);
        if (count < ENDINGS_SHOWN)
            (count < ENDINGS_IN_FULL ? print_whole_ending : print_short_ending)(profile, out);
        count++;
    }
    print_rest(out, count, ENDINGS_SHOWN);
}

json_object *fatal_object(const struct profile *profile)
{
    const struct fatal *fatal = &profile->fatal;

    if (!fatal->happened)
        return NULL;

    json_object *object = json_new();
    char *reason = fatal_reason(fatal);

    json_set(object, "reason", json_text(reason));
    json_set(object, "code", fatal->has_code ? json_hex(fatal->code) : NULL);
    json_set(object, "task", json_text(task_name(profile, fatal->task)));
    json_set(object, "stack", stack_list(fatal->stack, 0));
    json_set(object, "frames", frames_list(fatal->stack, 0, false));
    json_set(object, "ns", json_number(fatal->ns));
    json_set(object, "cpu", json_number(fatal->processor));
    json_set(object, "in_interrupt", json_flag(fatal->in_interrupt));
    if (fatal->signal != 0) {
        json_set(object, "tid", fatal->is_seen_from_outside ? NULL : json_number(fatal->thread));
        json_set(object, "stack_truncated", json_flag(is_truncated(fatal->stack)));
    }
    free(reason);
    return with_pid(profile, object);
}
