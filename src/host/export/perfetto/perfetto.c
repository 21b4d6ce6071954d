#include "host/export/perfetto/perfetto.h"

#include "host/export/perfetto/tracks.h"
#include "host/export/words.h"
#include "host/model/rows.h"

#include <stdlib.h>

bool is_own_perfetto_trace(const char *path, const uint8_t *start, size_t size)
{
    (void)path;
    return memmem(start, size, PERFETTO_SIGNATURE, strlen(PERFETTO_SIGNATURE)) != NULL;
}

/* A frame to a line, or NULL for no stack. The caller frees it. */
static char *stack_text(const struct stack *stack)
{
    struct text_buffer buffer;

    if (stack == NULL)
        return NULL;
    text_buffer_open(&buffer);
    for (size_t i = 0; i < stack->count; i++)
        fprintf(buffer.file, "%s%s", i != 0 ? "\n" : "", frame_text(stack->frames[i]).text);
    return text_buffer_close(&buffer);
}

static void write_stall(struct tracks *tracks, const struct stall *stall)
{
    const char *task = stall_task_name(tracks->profile, stall);
    uint64_t *floor_ns = &tracks->executors[stall->run.executor].stalled_until_ns;
    char *cause = cause_text(stall);
    char *name = stall->cause != CAUSE_UNKNOWN ? format_text("stall in %s: %s", task, cause)
                                               : format_text("stall in %s", task);
    char *stack = stack_text(whole_stack(stall->stack));
    struct mark mark = {
        .type = MARK_BEGIN,
        .track = stall_track(tracks, stall->run.executor)->uuid,
        .ns = later_of(clamp_to(tracks->process->range, stall->run.start_ns), *floor_ns),
        .category = CATEGORY_STALL,
        .name = name,
    };

    add_text_argument(&mark, ARGUMENT_TASK, task);
    add_argument(&mark, ARGUMENT_DURATION_NS, FORM_NUMBER, stall->run.duration_ns);
    add_text_argument(&mark, ARGUMENT_CAUSE, cause_word(stall->cause));
    if (stall->call.text[0] != '\0')
        add_text_argument(&mark, ARGUMENT_CALL, stall->call.text);
    if (stack != NULL)
        add_text_argument(&mark, ARGUMENT_STACK, stack);
    if (stack_has(stall->stack, STACK_IS_TRUNCATED))
        add_argument(&mark, ARGUMENT_STACK_TRUNCATED, FORM_FLAG, true);
    if (stack_has(stall->stack, STACK_IS_UNCERTAIN))
        add_argument(&mark, ARGUMENT_STACK_UNCERTAIN, FORM_FLAG, true);
    if (stall->run.is_open)
        add_argument(&mark, ARGUMENT_STILL_RUNNING, FORM_FLAG, true);
    write_mark(tracks->packets, &mark);
    *floor_ns = later_of(clamp_to(tracks->process->range, stall->run.end_ns), mark.ns);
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

    char *reason = fatal_reason(fatal);
    char *name = format_text("fatal: %s", reason);
    char *stack = stack_text(fatal->stack);
    struct mark mark = {
        .type = MARK_INSTANT,
        .track = add_track(tracks->packets, tracks->parent, "ending"),
        .ns = fatal->ns,
        .category = CATEGORY_FATAL,
        .name = name,
    };

    if (fatal->has_code)
        add_argument(&mark, ARGUMENT_DATA, FORM_ADDRESS, fatal->code);
    if (fatal->task != NO_INDEX)
        add_text_argument(&mark, ARGUMENT_TASK, tracks->profile->tasks.items[fatal->task].name);
    if (stack != NULL)
        add_text_argument(&mark, ARGUMENT_STACK, stack);
    write_mark(tracks->packets, &mark);
    free(stack);
    free(name);
    free(reason);
}

static int by_process_and_start(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;

    return a->profile != b->profile ? RISING(a->profile->position, b->profile->position)
                                    : RISING(stall_of(a)->run.start_ns, stall_of(b)->run.start_ns);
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
    const struct process_sums sums = sum_processes(first->profile);
    row_list stalls = gather_rows(first->profile, STALL_ROWS);
    struct load load =
        load_begin(&packets, 0, drawn_range(first->profile), load_interval(sums.duration_ns));
    size_t next_stall = 0;
    uint64_t runs_written = 0;
    uint64_t runs = 0;
    bool done = true;

    sort_items(stalls.items, stalls.count, sizeof *stalls.items, by_process_and_start);
    for (const struct session *process = first; done && process != NULL; process = process->next) {
        struct tracks tracks;

        packets_begin_sequence(&packets);
        tracks_open(&tracks, process, load);
        done = write_slices(&tracks, &runs_written);
        for (; next_stall < stalls.count && stalls.items[next_stall].profile == process->profile;
             next_stall++)
            write_stall(&tracks, stall_of(&stalls.items[next_stall]));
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
    if (done && sums.stalls > stalls.count)
        warn_user(first->diagnostics, "the tracks of stalls have only the worst %s of %s",
                  count_text(stalls.count).text, count_text(sums.stalls).text);
    free(stalls.items);
    return done && !packets.has_failed;
}
