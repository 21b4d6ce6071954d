/* The part of the report that says how it ended. */
#include "host/export/event_words.h"
#include "host/export/fiber_words.h"
#include "host/export/report/report.h"
#include "host/export/report/rows.h"
#include "host/profile/death.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#define FRAMES_SHOWN 16u
#define FATAL_SOURCE_EXIT 5u

/* A fault this near the stack pointer is in the guard below the stack. */
#define NEAR_STACK_BYTES (64u << 10)

static const char *task_name(const struct profile *profile, uint32_t task)
{
    return task != NO_INDEX ? profile->tasks.items[task].name : NULL;
}

static void print_signal(const struct session *session, const char *title, const char *reason,
                         FILE *out)
{
    const struct profile *profile = analysis_profile(session->analysis);
    const struct fatal *fatal = &profile->fatal;
    const struct noted_crash *crash = &session->recording->metadata.crash;
    const char *task = task_name(profile, fatal->task);
    const char *thread = thread_name(session, fatal->thread);
    bool is_overflow =
        fatal->signal == SIGSEGV && fatal->code != crash->pc &&
        fatal->code - crash->stack_pointer + NEAR_STACK_BYTES < 2 * (uint64_t)NEAR_STACK_BYTES;

    if (fatal->signal_code > 0)
        print_line(out, "%s: %s at address 0x%" PRIx64 "%s", title, reason, fatal->code,
                   is_overflow ? ", which looks like a stack overflow" : "");
    else
        print_line(out, "%s: %s, sent by a process or by itself", title, reason);
    print_line(out, "  At %s s in thread %" PRIu32 "%s%s%s, %s%s.", seconds_text(fatal->ns).text,
               fatal->thread, thread != NULL ? " (" : "", thread != NULL ? thread : "",
               thread != NULL ? ")" : "", task != NULL ? "in " : "outside any run",
               task != NULL ? task : "");
}

static void print_fatal_error(const struct session *session, const char *title, const char *reason,
                              FILE *out)
{
    const struct profile *profile = analysis_profile(session->analysis);
    bool has_cores = is_firmware(session->recording);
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

static void print_fatal(const struct session *session, const char *title, FILE *out)
{
    const struct profile *profile = analysis_profile(session->analysis);
    char *reason = fatal_reason(&profile->fatal);
    struct named_stack stack = name_fatal_stack(session);

    if (profile->fatal.signal != 0)
        print_signal(session, title, reason, out);
    else
        print_fatal_error(session, title, reason, out);
    for (size_t i = 0; i < stack.frames.count && i < FRAMES_SHOWN; i++)
        print_line(out, "    %s", stack.frames.items[i]);
    print_rest(out, stack.frames.count, FRAMES_SHOWN);
    if (profile->fatal.signal != 0 && !stack.is_whole && stack.frames.count <= FRAMES_SHOWN)
        print_line(out, "    (the rest of the stack is not known)");
    named_stack_free(&stack);
    free(reason);
}

void print_last_events(const struct session *session, FILE *out)
{
    const struct profile *profile = analysis_profile(session->analysis);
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
        char *detail = event_detail(session, &last->event);

        table_add(&table, seconds_text(last->event.ns).text);
        table_add(&table, task != NULL ? task : "-");
        table_add(&table, event_name(session->recording, last->event.number));
        table_add(&table, detail);
        free(detail);
    }
    table_print(&table, out);
}

static void print_open_runs(const struct session *session, FILE *out)
{
    const struct profile *profile = analysis_profile(session->analysis);
    size_t count = 0;

    for (size_t i = 0; i < profile->executors.count; i++) {
        const struct executor *executor = &profile->executors.items[i];

        if (executor->current == NO_INDEX || executor->is_hidden || count++ >= FRAMES_SHOWN)
            continue;
        if (is_death_undated(session))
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

/* As the process that waited for it saw it. */
static void print_exit(const struct metadata *metadata, const char *start, FILE *out)
{
    const struct noted_exit *ended = &metadata->launch.exit;
    char *name = signal_name(ended->number);

    if (ended->kind == KYMO_EXIT_WITH_CODE)
        print_line(out, "%s it exited with code %" PRIu32 " at %s s", start, ended->number,
                   seconds_text(metadata->end_ns).text);
    else
        print_line(out, "%s it was killed by %s at %s s%s", start, name,
                   seconds_text(metadata->end_ns).text,
                   ended->dumped_core ? ", and dumped core" : "");
    free(name);
}

static const char *ending_phrase(const struct metadata *metadata)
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

    return metadata->launch.exit.is_noted && dated_phrases[metadata->ending] != NULL
               ? dated_phrases[metadata->ending]
               : phrases[metadata->ending];
}

static const char *firmware_phrase(const struct metadata *metadata)
{
    return metadata->ending == KYMO_ENDING_SAVED ? "no fatal error; the running target dumped it at"
           : metadata->ending == KYMO_ENDING_DEAD
               ? "the target was reset, at an unknown time after its last sign of life at"
               : "its memory was copied at an unknown time after its last sign of life at";
}

const char *firmware_state(const struct session *session)
{
    const struct metadata *metadata = &session->recording->metadata;

    return analysis_profile(session->analysis)->fatal.happened              ? "crashed"
           : !metadata->has_totals || metadata->ending == KYMO_ENDING_SAVED ? "running"
           : metadata->ending == KYMO_ENDING_DEAD                           ? "reset"
                                                                            : "unknown";
}

static void print_cause(const struct session *session, const char *title, FILE *out)
{
    const struct metadata *metadata = &session->recording->metadata;
    const struct noted_exit *ended = &metadata->launch.exit;
    const struct fatal *fatal = &analysis_profile(session->analysis)->fatal;
    char *start = format_text("%s:", title);

    if (analysis_profile(session->analysis)->ends_outside_range) {
        print_line(out, "%s %s outside this range, at %s s", start,
                   fatal->happened ? "it died" : "the recording ends",
                   seconds_text(analysis_profile(session->analysis)->ending_ns).text);
    } else if (fatal->happened && !fatal->is_seen_from_outside) {
        print_fatal(session, title, out);
        if (ended->dumped_core ||
            ending_signal(metadata, analysis_profile(session->analysis)) != fatal->signal)
            print_exit(metadata, "  Then", out);
    } else if (ended->kind != KYMO_EXIT_UNKNOWN) {
        print_exit(metadata, start, out);
    } else if (metadata->has_totals) {
        print_line(out, "%s %s %s s", start,
                   is_firmware(session->recording) ? firmware_phrase(metadata)
                                                   : ending_phrase(metadata),
                   seconds_text(metadata->end_ns).text);
    } else {
        print_line(out, "%s no fatal error was recorded", start);
    }
    free(start);
}

void print_ending(const struct session *session, FILE *out)
{
    const struct metadata *metadata = &session->recording->metadata;
    const struct profile *profile = analysis_profile(session->analysis);
    char *label = process_label(session);
    char *title = format_text("Ending of %s", label);

    print_cause(session, process_count(session) > 1 ? title : "Ending", out);
    free(title);
    free(label);
    if (profile->ends_outside_range)
        return;
    if (metadata->fibers.last_fatal != KYMO_NO_FATAL)
        print_line(out, "  The fiber runtime aborted it: %s.",
                   fatal_class_word(metadata->fibers.last_fatal));
    if (is_death_undated(session) || profile->fatal.is_seen_from_outside)
        print_open_runs(session, out);
}

bool is_death(const struct session *session)
{
    const struct profile *profile = analysis_profile(session->analysis);
    const struct fatal *fatal = &profile->fatal;

    if (profile->ends_outside_range)
        return false;
    if (!fatal->happened)
        return session->recording->metadata.has_totals &&
               session->recording->metadata.ending == KYMO_ENDING_DEAD &&
               session->recording->metadata.launch.exit.kind == KYMO_EXIT_UNKNOWN;
    return fatal->signal != 0 || fatal->source != FATAL_SOURCE_EXIT || !fatal->has_code ||
           fatal->code != 0;
}
