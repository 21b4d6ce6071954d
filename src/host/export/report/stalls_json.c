/* The JSON report's part on stalls. */
#include "host/export/report/report.h"

#include <stdlib.h>
#include <string.h>

static json_object *path_text(const char *path, bool is_brief)
{
    return json_text(is_brief && path != NULL ? basename(path) : path);
}

static json_object *frame_object(const struct frame *frame, bool is_brief)
{
    static const char *const languages[LANGUAGES + 1] = {"native", "python", "javascript",
                                                         "generated"};
    json_object *object = json_new();

    json_set(object, "function", json_text(frame->function));
    json_set(object, "file", path_text(frame->file, is_brief));
    json_set(object, "line", frame->line != 0 ? json_number(frame->line) : NULL);
    json_set(object, "module", path_text(frame->module, is_brief));
    json_set(object, "offset",
             frame->module != NULL || frame->function == NULL ? json_hex(frame->offset) : NULL);
    json_set(object, "own", json_flag(is_own_frame(frame)));
    if (is_brief)
        return object;
    json_set(object, "build_id", json_text(frame->build_id));
    json_set(object, "language", json_text(languages[frame->language]));
    return object;
}

json_object *stack_list(const struct stack *stack, uint32_t first)
{
    json_object *list = json_new_list();

    for (uint32_t i = first; i < stack_depth(stack); i++)
        json_append(list, json_text(frame_text(stack->frames[i]).text));
    return list;
}

json_object *frames_list(const struct stack *stack, uint32_t first, bool is_brief)
{
    json_object *list = json_new_list();

    for (uint32_t i = first; i < stack_depth(stack); i++)
        json_append(list, frame_object(stack->frames[i], is_brief));
    return list;
}

static json_object *wait_object(const struct wait *wait, bool is_brief)
{
    const struct stack *stack = is_brief ? wait->stack : whole_stack(wait->stack);
    json_object *object = json_new();

    json_set(object, "kind", json_text(wait_word(wait->kind)));
    json_set(object, "name", json_text(wait->name));
    json_set(object, "stack", stack != NULL ? stack_list(stack, 0) : NULL);
    json_set(object, "frames", stack != NULL ? frames_list(stack, 0, is_brief) : NULL);
    json_set(object, "stack_uncertain", json_flag(stack_has(stack, STACK_IS_UNCERTAIN)));
    return object;
}

/* A group has only the frames that its stalls have in common. */
static void add_explanation(json_object *row, const struct stall *stall, bool is_group,
                            bool is_brief)
{
    const struct stack *stack = is_brief ? stall->stack : whole_stack(stall->stack);
    uint32_t first = is_group && stack != NULL ? stack->varying : 0;

    json_set(row, "cause", json_text(cause_word(stall->cause)));
    json_set(row, "call", json_text(stall->call.text[0] != '\0' ? stall->call.text : NULL));
    json_set(row, "stack", stack_list(stack, first));
    json_set(row, "frames", frames_list(stack, first, is_brief));
    json_set(row, "stack_truncated", json_flag(stack_has(stack, STACK_IS_TRUNCATED)));
    json_set(row, "stack_uncertain", json_flag(stack_has(stack, STACK_IS_UNCERTAIN)));
    json_set(row, "waiting_for",
             stall->waiting_for.kind != WAIT_NONE ? wait_object(&stall->waiting_for, is_brief)
                                                  : NULL);
    json_set(row, "test", json_text(stall->test));
}

/* One row for each distinct stack, whatever the thread's state was there. */
static json_object *profile_list(const struct stall *stall)
{
    struct stall merged = {0};
    json_object *list = json_new_list();

    for (size_t i = 0; i < stall->samples.count; i++) {
        const struct sample *sample = &stall->samples.items[i];

        stall_add_sample(&merged,
                         (struct sample){sample->weight_ns, .stack = stack_retain(sample->stack)});
    }
    for (size_t i = 0; i < merged.samples.count; i++) {
        const struct sample *sample = &merged.samples.items[i];
        json_object *row = json_new();

        json_set(row, "ns", json_number(sample->weight_ns));
        json_set(row, "stack", stack_list(whole_stack(sample->stack), 0));
        json_set(row, "stack_uncertain", json_flag(stack_has(sample->stack, STACK_IS_UNCERTAIN)));
        json_append(list, row);
    }
    stall_free(&merged);
    return list;
}

json_object *stall_object(const struct stall *stall, const char *task, const char *executor,
                          uint64_t unix_ns, bool is_brief)
{
    static const char *const keys[CAUSES] = {NULL, "computing_ns", "blocked_ns", "descheduled_ns"};
    const struct run *run = &stall->run;
    json_object *object = json_new();

    json_set(object, "task", json_text(task));
    json_set(object, "executor", json_text(executor));
    json_set(object, "start_ns", json_number(run->start_ns));
    json_set(object, "time", json_time(unix_ns));
    json_set(object, "duration_ns", json_number(run->duration_ns));
    for (enum cause cause = CAUSE_COMPUTING; cause < CAUSES; cause++)
        json_set(object, keys[cause],
                 explained_ns(stall) != 0 ? json_number(stall->cause_ns[cause]) : NULL);
    add_explanation(object, stall, false, is_brief);
    json_set(object, "profile",
             stall->samples.count != 0 && !is_brief ? profile_list(stall) : NULL);
    json_set(object, "samples", json_number(stall->sample_count));
    json_set(object, "still_running", json_flag(run->is_open));
    return object;
}

static json_object *stall_row(const struct profile *profile, const struct stall *stall,
                              bool is_brief)
{
    return with_pid(profile,
                    stall_object(stall, stall_task_name(profile, stall),
                                 profile->executors.items[stall->run.executor].name,
                                 time_of_day(&profile->process.clocks, stall->run.start_ns),
                                 is_brief));
}

json_object *stall_group_object(const struct merged_group *group, bool is_brief)
{
    json_object *object = json_new();

    json_set(object, "task", json_text(group->task));
    json_set(object, "count", json_number(group->count));
    json_set(object, "total_ns", json_number(group->total_ns));
    json_set(object, "longest_ns", json_number(group->longest_ns));
    add_explanation(object, group->example, true, is_brief);
    return group->profile != NULL ? with_pid(group->profile, object) : object;
}

void write_stall_members(const struct profile *first, struct json_document *out)
{
    row_list rows = gather_rows(first, STALL_ROWS);
    merged_groups groups = merge_stall_groups(first);
    bool is_brief = out->list_bytes_max != SIZE_MAX;

    json_write_member(out, "stall_count", json_number(sum_processes(first).stalls));
    json_begin_rows(out, "stalls");
    for (size_t i = 0; i < rows.count; i++)
        json_write_row(out, stall_row(rows.items[i].profile, stall_of(&rows.items[i]), is_brief));
    json_end_rows(out);
    json_begin_rows(out, "stall_groups");
    for (size_t i = 0; i < groups.count; i++)
        json_write_row(out, stall_group_object(&groups.items[i], is_brief));
    json_end_rows(out);
    free(groups.items);
    free(rows.items);
}
