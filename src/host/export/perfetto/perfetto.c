#include "host/export/perfetto/perfetto.h"

#include "host/export/perfetto/slices.h"
#include "host/export/report/report.h"
#include "host/export/report/rows.h"
#include "host/export/stall_groups.h"
#include "host/export/stall_words.h"

#include <stdlib.h>

bool is_own_perfetto_trace(const char *path, const uint8_t *start, size_t size)
{
    (void)path;
    return memmem(start, size, PERFETTO_SIGNATURE, strlen(PERFETTO_SIGNATURE)) != NULL;
}

/* Takes over `text`. */
static char *add_line(char *text, const char *line)
{
    char *longer = format_text("%s%s%s", text != NULL ? text : "", text != NULL ? "\n" : "", line);

    free(text);
    return longer;
}

static void write_stall(struct tracks *tracks, const struct stall_row *row)
{
    const struct stall *stall = row->stall;
    const struct explanation *why = row->why;
    const char *task = tracks->profile->tasks.items[stall->task].name;
    uint64_t *floor_ns = &tracks->executors[stall->executor].stalled_until_ns;
    char *cause = cause_text(why);
    char *name = why->cause != CAUSE_UNKNOWN ? format_text("stall in %s: %s", task, cause)
                                             : format_text("stall in %s", task);
    char *stack = NULL;
    struct mark mark = {
        .type = MARK_BEGIN,
        .track = stall_track(tracks, stall->executor)->uuid,
        .ns = later_of(clamp_to(tracks->process->range, stall->start_ns), *floor_ns),
        .category = CATEGORY_STALL,
        .name = name,
    };

    for (size_t i = 0; i < why->stack.frames.count; i++)
        stack = add_line(stack, why->stack.frames.items[i].text);
    add_text_argument(&mark, ARGUMENT_TASK, task);
    add_argument(&mark, ARGUMENT_DURATION_NS, FORM_NUMBER, stall->duration_ns);
    add_text_argument(&mark, ARGUMENT_CAUSE, cause_word(why->cause));
    if (why->call[0] != '\0')
        add_text_argument(&mark, ARGUMENT_CALL, why->call);
    if (stack != NULL)
        add_text_argument(&mark, ARGUMENT_STACK, stack);
    if (why->stack.is_truncated)
        add_argument(&mark, ARGUMENT_STACK_TRUNCATED, FORM_FLAG, true);
    if (why->stack.is_uncertain)
        add_argument(&mark, ARGUMENT_STACK_UNCERTAIN, FORM_FLAG, true);
    if (stall->is_open)
        add_argument(&mark, ARGUMENT_STILL_RUNNING, FORM_FLAG, true);
    write_mark(tracks->packets, &mark);
    *floor_ns = later_of(clamp_to(tracks->process->range, stall->end_ns), mark.ns);
    write_mark(tracks->packets,
               &(struct mark){.type = MARK_END, .track = mark.track, .ns = *floor_ns});
    free(stack);
    free(name);
    free(cause);
}

static void write_fatal(const struct tracks *tracks)
{
    const struct fatal *fatal = &tracks->profile->fatal;

    if (!fatal->happened || tracks->profile->ends_outside_range)
        return;

    struct named_stack frames = name_fatal_stack(tracks->process);
    char *reason = fatal_reason(fatal);
    char *name = format_text("fatal: %s", reason);
    char *stack = NULL;
    struct mark mark = {
        .type = MARK_INSTANT,
        .track = add_track(tracks->packets, tracks->parent, "ending"),
        .ns = fatal->ns,
        .category = CATEGORY_FATAL,
        .name = name,
    };

    for (size_t i = 0; i < frames.frames.count; i++)
        stack = add_line(stack, frames.frames.items[i]);
    if (fatal->has_code)
        add_argument(&mark, ARGUMENT_DATA, FORM_ADDRESS, fatal->code);
    if (fatal->task != NO_INDEX)
        add_text_argument(&mark, ARGUMENT_TASK, tracks->profile->tasks.items[fatal->task].name);
    if (stack != NULL)
        add_text_argument(&mark, ARGUMENT_STACK, stack);
    write_mark(tracks->packets, &mark);
    named_stack_free(&frames);
    free(stack);
    free(name);
    free(reason);
}

static int by_process_and_start(const void *left, const void *right)
{
    const struct stall_row *a = left;
    const struct stall_row *b = right;

    return a->process != b->process ? RISING(a->process->position, b->process->position)
                                    : RISING(a->stall->start_ns, b->stall->start_ns);
}

static uint64_t count_runs(const struct profile *profile)
{
    uint64_t runs = 0;

    for (size_t i = 0; i < profile->tasks.count; i++)
        runs += profile->tasks.items[i].is_unused ? 0 : profile->tasks.items[i].runs;
    return runs;
}

bool write_perfetto(const struct session *first, FILE *out)
{
    struct packets packets = {.out = out};
    struct stall_survey survey = survey_stalls(first);
    struct load load = load_begin(&packets, 0, drawn_range(first),
                                  load_interval(sum_processes(first).duration_ns));
    size_t next_stall = 0;
    uint64_t runs_written = 0;
    uint64_t runs = 0;
    bool done = true;

    sort_items(survey.rows.items, survey.rows.count, sizeof *survey.rows.items,
               by_process_and_start);
    for (const struct session *process = first; done && process != NULL; process = process->next) {
        struct tracks tracks;

        packets_begin_sequence(&packets);
        tracks_open(&tracks, process, load);
        done = write_slices(&tracks, &runs_written);
        for (; next_stall < survey.rows.count && survey.rows.items[next_stall].process == process;
             next_stall++)
            write_stall(&tracks, &survey.rows.items[next_stall]);
        write_fatal(&tracks);
        runs += count_runs(tracks.profile);
        tracks_free(&tracks);
    }
    packets_close(&packets);
    symbols_finish(first->symbols);
    if (done && runs_written < runs)
        warn_user(first->diagnostics,
                  "the trace has %s of the %s runs that kymo report counts, as the events of the "
                  "rest were overwritten or switched off",
                  count_text(runs_written).text, count_text(runs).text);
    if (done && survey.count > survey.rows.count)
        warn_user(first->diagnostics, "the tracks of stalls have only the worst %s of %s",
                  count_text(survey.rows.count).text, count_text(survey.count).text);
    stall_survey_free(&survey);
    return done && !packets.has_failed;
}
