#include "host/export/check/check.h"

#include "host/export/words.h"
#include "host/model/rows.h"

#include <stdlib.h>
#include <string.h>

/* What judging the stalls of one process needs. */
struct checker {
    struct check *check;
    struct allow_list *allowed;
    const struct profile *profile;
    /* How many of the process's stalls have been judged. */
    uint64_t judged;
    /* The options for stalls that the recording does not describe, and whether those are enough. */
    FILE *unknown_options;
    bool can_allow_unknown;
};

static void free_group(struct failing_group group)
{
    free(group.cause);
    free(group.options);
    LIST_FREE_EACH(group.stacks, stack_release);
}

/* Takes over `added`. */
static void add_group(struct check *check, struct failing_group added)
{
    for (size_t i = 0; i < check->groups.count; i++) {
        struct failing_group old = check->groups.items[i];

        if (strcmp(old.options, added.options) != 0 || strcmp(old.task, added.task) != 0 ||
            strcmp(old.cause, added.cause) != 0)
            continue;
        old.count = added.count += old.count;
        check->groups.items[i] = added.longest_ns > old.longest_ns ? added : old;
        free_group(added.longest_ns > old.longest_ns ? old : added);
        return;
    }
    *LIST_ADD(check->groups) = added;
}

/*
 * Gives `rest` the samples that are not allowed, each with only its own time. Returns the time of
 * the others. Time that no sample stands for is never allowed by a frame.
 */
static uint64_t split_samples(struct allow_list *allowed, const struct stall *stall,
                              struct stall *rest)
{
    /* Version 1.0 kept one stack for a stall, and no samples. */
    const struct sample whole = {own_ns(stall), CAUSE_BLOCKED, .stack = stall->stack};
    bool has_samples = stall->samples.count != 0;
    uint64_t allowed_ns = 0;

    for (size_t i = 0; i < (has_samples ? stall->samples.count : whole.stack != NULL); i++) {
        struct sample sample = has_samples ? stall->samples.items[i] : whole;

        sample.weight_ns = own_sample_ns(stall, &sample);
        if (allows_stack(allowed, whole_stack(sample.stack))) {
            allowed_ns += sample.weight_ns;
        } else {
            stack_retain(sample.stack);
            stall_add_sample(rest, sample);
        }
    }
    return allowed_ns;
}

/* The stall stands for `count` of them. */
static void judge(struct checker *checker, const struct stall *stall, uint64_t count)
{
    struct check *check = checker->check;
    const char *task = stall_task_name(checker->profile, stall);
    const char *node = task_name(checker->profile, stall->run.task);
    struct stall rest = {.sample_count = stall->sample_count};
    uint64_t excess_ns = earlier_by(own_ns(stall), check->threshold_ns);
    /* Every stall is matched, so that no pattern seems unused because the machine was busy. */
    uint64_t allowed_ns = split_samples(checker->allowed, stall, &rest);
    bool is_task_allowed = allows_name(checker->allowed, task);

    is_task_allowed |= node != NULL && allows_name(checker->allowed, node);
    is_task_allowed |= stall->test != NULL && allows_name(checker->allowed, stall->test);

    checker->judged += count;
    if (excess_ns == 0) {
        check->descheduled += count;
    } else if (is_task_allowed || allowed_ns >= excess_ns) {
        check->allowed += count;
    } else {
        struct failing_group group = {task, cause_text(stall), .count = count,
                                      .longest_ns = stall->run.duration_ns, .test = stall->test};

        blame_frames(&rest, excess_ns - allowed_ns, &group);
        add_group(check, group);
    }
    stall_free(&rest);
}

/* Dropped stalls are judged as one that has the worst of each, and only what they all share. */
static void judge_dropped(struct checker *checker, const struct dropped_stalls *dropped)
{
    struct stall worst = {
        .run = dropped->kind.run, .cause = dropped->kind.cause, .call = dropped->kind.call};
    frame_list frames = {0};

    for (uint32_t depth = trunk_depth(dropped->kind.stack); depth-- > 0;) {
        struct frame function = *outer_frame(dropped->kind.stack, depth);

        function.line = 0;
        if (function.function != NULL)
            *LIST_ADD(frames) = frame_make(function);
    }

    const struct stack *trunk = stack_make(frames, 0, 0);

    worst.cause_ns[CAUSE_DESCHEDULED] = earlier_by(worst.run.duration_ns, dropped->own_ns);
    if (trunk != NULL)
        stall_add_sample(&worst, (struct sample){earlier_by(dropped->own_ns, dropped->off_trunk_ns),
                                                 CAUSE_BLOCKED, .stack = trunk});
    judge(checker, &worst, dropped->count);
    stall_free(&worst);
}

/* Judges the stalls that only the sampler has. Returns the length of the longest that it dropped.
 */
static uint64_t judge_sampled(struct checker *checker, const struct stall_table *sampled)
{
    uint64_t dropped_ns = 0;

    for (size_t i = 0; i < sampled->stalls.count; i++) {
        const struct stall *stall = &sampled->stalls.items[i];

        if (!stall->is_between_runs && find_stall(&checker->profile->stalls, &stall->run) == NULL)
            judge(checker, stall, 1);
    }
    for (size_t i = 0; i < sampled->dropped.count; i++) {
        judge_dropped(checker, &sampled->dropped.items[i]);
        dropped_ns = later_of(dropped_ns, sampled->dropped.items[i].kind.run.duration_ns);
    }
    return dropped_ns;
}

/* Stalls that are not described may be of any task that had a long enough run. */
static void judge_unknown(struct checker *checker, uint64_t count)
{
    const struct profile *profile = checker->profile;
    bool has_suspects = false;
    bool are_allowed = true;

    for (size_t i = 0; i < profile->tasks.count; i++) {
        const struct task *task = &profile->tasks.items[i];

        if (task->is_unused || task->is_idle || task->max_run_ns <= profile->stall_ns)
            continue;
        has_suspects = true;
        if (!allows_name(checker->allowed, task->name)) {
            print_allow_option(task->name, checker->unknown_options);
            are_allowed = false;
        }
    }
    checker->can_allow_unknown &= has_suspects || count == 0;
    *(has_suspects && are_allowed ? &checker->check->allowed : &checker->check->unknown) += count;
    checker->check->may_lack_stalls |= !are_allowed;
}

static void judge_process(struct checker *checker, const struct stall_table *sampled)
{
    const struct profile *profile = checker->profile;
    uint64_t count = profile->stall_count - profile->left_out_stalls;
    /* The sampler saw the same stalls only if it had the same threshold, and there is no range. */
    bool was_sampled =
        sampled->was_watched && sampled->threshold_ns == profile->stall_ns && !profile->is_filtered;
    uint64_t dropped_ns =
        was_sampled && count > profile->stalls.count ? judge_sampled(checker, sampled) : 0;

    for (size_t i = 0; i < profile->stalls.count; i++) {
        const struct stall *stall = &profile->stalls.items[i];

        /* The events may still have a stall that the sampler dropped. */
        if (stall->run.duration_ns > dropped_ns ||
            find_stall(&sampled->stalls, &stall->run) != NULL)
            judge(checker, stall, 1);
    }
    if (count > checker->judged || (profile->may_lack_stalls && !was_sampled))
        judge_unknown(checker, earlier_by(count, checker->judged));
    /* Nothing is known of a process that was left out but its count of stalls and their longest. */
    if (profile->process.left_out.longest_stall_ns > profile->stall_ns) {
        checker->check->unknown += profile->left_out_stalls;
        checker->check->may_lack_stalls = true;
        checker->can_allow_unknown = false;
    }
}

static int longest_first(const void *left, const void *right)
{
    const struct failing_group *a = left;
    const struct failing_group *b = right;

    return a->longest_ns != b->longest_ns ? RISING(b->longest_ns, a->longest_ns)
                                          : strcmp(a->options, b->options);
}

struct check check_stalls(const struct session *first, struct allow_list *allowed)
{
    struct check check = {0};
    struct text_buffer options;
    struct checker checker = {&check, allowed, .unknown_options = text_buffer_open(&options),
                              .can_allow_unknown = true};

    for (const struct session *process = first; process != NULL; process = process->next) {
        checker.profile = process->profile;
        checker.judged = 0;
        check.threshold_ns = process->profile->stall_ns;
        judge_process(&checker, &process->recording->metadata.sampled);
    }
    check.has_loop = first != NULL && has_watched_loop(first->profile);
    check.unknown_options = text_buffer_close(&options);
    if (!checker.can_allow_unknown) {
        free(check.unknown_options);
        check.unknown_options = NULL;
    }
    sort_items(check.groups.items, check.groups.count, sizeof *check.groups.items, longest_first);
    return check;
}

void check_free(struct check *check)
{
    LIST_FREE_EACH(check->groups, free_group);
    free(check->unknown_options);
}
