#include "host/export/stall_groups.h"

#include "host/profile/watched_stalls.h"

#include <stdlib.h>
#include <string.h>

#define GROUPS_MAX 1000u

/* How far inside a hot function a stall may have been caught, and still count as one of its. */
#define FOLDED_FRAMES_MAX 4u

static const struct explanation unexplained;

static void add_sums(struct stall_sum *sum, const struct stall_sum *more)
{
    sum->count += more->count;
    sum->total_ns += more->total_ns;
    sum->longest_ns = more->longest_ns > sum->longest_ns ? more->longest_ns : sum->longest_ns;
}

static void add_to_group(struct stall_survey *survey, const struct session *process,
                         struct stall_sum sum)
{
    const struct profile *profile = analysis_profile(process->analysis);
    const char *task = sum.node < profile->tasks.count ? profile->tasks.items[sum.node].name : NULL;
    struct stall_group added = {process, task != NULL ? task : "(other)", sum};

    survey->is_explained |= sum.why.cause != CAUSE_UNKNOWN;
    for (size_t i = 0; i < survey->groups.count; i++) {
        struct stall_group *group = &survey->groups.items[i];

        if (!is_same_explanation(&group->sum.why, &sum.why) || strcmp(group->task, added.task) != 0)
            continue;
        if (sum.longest_ns > group->sum.longest_ns) {
            add_sums(&added.sum, &group->sum);
            *group = added;
        } else {
            add_sums(&group->sum, &sum);
        }
        return;
    }
    if (survey->groups.count < GROUPS_MAX)
        *LIST_ADD(survey->groups) = added;
}

static void add_process(struct stall_survey *survey, const struct session *process)
{
    const struct profile *profile = analysis_profile(process->analysis);
    const struct noted_stalls *noted = &process->recording->metadata.stalls;
    bool has_sums = do_sums_hold(profile, noted);

    survey->count += profile->stall_count;
    survey->obstacles |= noted->obstacles;
    for (size_t i = 0; has_sums && i < noted->sums.count; i++)
        add_to_group(survey, process, noted->sums.items[i]);
    for (size_t i = 0; i < profile->stalls.count; i++) {
        const struct stall *stall = &profile->stalls.items[i];
        const struct noted_stall *note = find_noted_stall(noted, stall);
        const struct explanation *why = note != NULL ? &note->why : &unexplained;

        *LIST_ADD(survey->rows) =
            (struct stall_row){process, stall, why, note != NULL ? note->samples : 0};
        if (note == NULL || !has_sums)
            add_to_group(
                survey, process,
                (struct stall_sum){stall->task, 1, stall->duration_ns, stall->duration_ns, *why});
    }
}

/*
 * The few samples of a short stall can all be in one callee of the hot function. But a rare stall
 * that was spread over several handlers must not swallow those of each.
 */
static bool may_fold(const struct stall_group *outer, const struct stall_group *inner)
{
    const struct explanation *a = &outer->sum.why;
    const struct explanation *b = &inner->sum.why;

    return a->cause == b->cause && a->cause != CAUSE_BLOCKED && trunk_size(&a->stack) != 0 &&
           trunk_size(&b->stack) - trunk_size(&a->stack) - 1 < FOLDED_FRAMES_MAX &&
           2 * outer->sum.count >= inner->sum.count && is_start_of_trunk(&a->stack, &b->stack) &&
           strcmp(outer->task, inner->task) == 0;
}

static int deepest_first(const void *left, const void *right)
{
    const struct stall_group *a = left;
    const struct stall_group *b = right;

    return RISING(trunk_size(&b->sum.why.stack), trunk_size(&a->sum.why.stack));
}

static void fold_groups(struct stall_survey *survey)
{
    struct stall_group *groups = survey->groups.items;
    size_t kept = 0;

    sort_items(groups, survey->groups.count, sizeof *groups, deepest_first);
    for (size_t inner = 0; inner < survey->groups.count; inner++) {
        size_t outer = inner + 1;

        while (outer < survey->groups.count && !may_fold(&groups[outer], &groups[inner]))
            outer++;
        if (outer < survey->groups.count)
            add_sums(&groups[outer].sum, &groups[inner].sum);
        else
            groups[kept++] = groups[inner];
    }
    survey->groups.count = kept;
}

static int costliest_first(const void *left, const void *right)
{
    const struct stall_group *a = left;
    const struct stall_group *b = right;

    return a->sum.total_ns != b->sum.total_ns ? RISING(b->sum.total_ns, a->sum.total_ns)
                                              : strcmp(a->task, b->task);
}

static int longest_first(const void *left, const void *right)
{
    const struct stall *a = ((const struct stall_row *)left)->stall;
    const struct stall *b = ((const struct stall_row *)right)->stall;

    if (a->duration_ns != b->duration_ns)
        return RISING(b->duration_ns, a->duration_ns);
    return a->start_ns != b->start_ns ? RISING(a->start_ns, b->start_ns)
                                      : RISING(a->executor, b->executor);
}

static bool has_executors(const struct profile *profile)
{
    for (size_t i = 0; i < profile->executors.count; i++) {
        if (!profile->executors.items[i].is_hidden)
            return true;
    }
    return false;
}

struct stall_survey survey_stalls(const struct session *session)
{
    struct stall_survey survey = {0};
    size_t with_executors = 0;

    for (const struct session *process = session; process != NULL; process = process->next) {
        add_process(&survey, process);
        with_executors += has_executors(analysis_profile(process->analysis));
    }
    survey.has_several = with_executors > 1;
    sort_items(survey.rows.items, survey.rows.count, sizeof *survey.rows.items, longest_first);
    survey.rows.count = survey.rows.count < STALLS_KEPT ? survey.rows.count : STALLS_KEPT;
    fold_groups(&survey);
    sort_items(survey.groups.items, survey.groups.count, sizeof *survey.groups.items,
               costliest_first);
    return survey;
}

void stall_survey_free(struct stall_survey *survey)
{
    free(survey->rows.items);
    free(survey->groups.items);
}
