#include "host/export/report/stalls.h"
#include "host/export/stall_groups.h"
#include "host/export/stall_words.h"

static void add_explanation(json_object *row, const struct explanation *why, size_t first_frame)
{
    json_object *stack = json_new_list();

    for (size_t i = first_frame; i < why->stack.frames.count; i++)
        json_append(stack, json_text(why->stack.frames.items[i].text));
    json_set(row, "cause", json_text(cause_word(why->cause)));
    json_set(row, "call", json_text(why->call[0] != '\0' ? why->call : NULL));
    json_set(row, "stack", stack);
    json_set(row, "stack_truncated", json_flag(why->stack.is_truncated));
    json_set(row, "stack_uncertain", json_flag(why->stack.is_uncertain));
}

static void write_row(json_object *row, const struct session *process, struct json_document *out)
{
    if (process->recording->metadata.pid != 0)
        json_set(row, "pid", json_number(process->recording->metadata.pid));
    json_write_row(out, row);
}

static json_object *stall_object(const struct stall_row *row)
{
    const struct profile *profile = analysis_profile(row->process->analysis);
    json_object *object = json_new();

    json_set(object, "task", json_text(profile->tasks.items[row->stall->task].name));
    json_set(object, "executor", json_text(profile->executors.items[row->stall->executor].name));
    json_set(object, "start_ns", json_number(row->stall->start_ns));
    json_set(object, "duration_ns", json_number(row->stall->duration_ns));
    add_explanation(object, row->why, 0);
    json_set(object, "samples", json_number(row->samples));
    json_set(object, "still_running", json_flag(row->stall->is_open));
    return object;
}

static json_object *group_object(const struct stall_group *group)
{
    json_object *object = json_new();

    json_set(object, "task", json_text(group->task));
    json_set(object, "count", json_number(group->sum.count));
    json_set(object, "total_ns", json_number(group->sum.total_ns));
    json_set(object, "longest_ns", json_number(group->sum.longest_ns));
    add_explanation(object, &group->sum.why, group->sum.why.stack.passing_frames);
    return object;
}

void write_stall_members(const struct session *session, struct json_document *out)
{
    struct stall_survey survey = survey_stalls(session);

    json_write_member(out, "stall_count", json_number(survey.count));
    json_begin_rows(out, "stalls");
    for (size_t i = 0; i < survey.rows.count; i++)
        write_row(stall_object(&survey.rows.items[i]), survey.rows.items[i].process, out);
    json_end_rows(out);
    json_begin_rows(out, "stall_groups");
    for (size_t i = 0; i < survey.groups.count; i++)
        write_row(group_object(&survey.groups.items[i]), survey.groups.items[i].process, out);
    json_end_rows(out);
    stall_survey_free(&survey);
}
