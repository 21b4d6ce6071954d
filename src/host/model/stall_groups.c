/* Merges the groups of stalls of all the processes of a recording. */
#include "host/model/rows.h"

#include <string.h>

#define GROUPS_MAX 1000u

/* A group is folded into a caller's group if its trunk is at most this many frames deeper. */
#define FOLDED_FRAMES_MAX 4u

static void add_counts(struct merged_group *group, const struct merged_group *more)
{
    group->count += more->count;
    group->total_ns += more->total_ns;
    group->longest_ns = later_of(group->longest_ns, more->longest_ns);
}

static void add_group(merged_groups *groups, struct merged_group added)
{
    for (size_t i = 0; i < groups->count; i++) {
        struct merged_group *group = &groups->items[i];

        if (!are_alike(group->example, added.example) || strcmp(group->task, added.task) != 0)
            continue;
        if (added.longest_ns > group->longest_ns) {
            add_counts(&added, group);
            *group = added;
        } else {
            add_counts(group, &added);
        }
        return;
    }
    if (groups->count < GROUPS_MAX)
        *LIST_ADD(*groups) = added;
}

/*
 * The few samples of a short stall can all land in one callee of the hot function. But a rare stall
 * that was spread over several handlers must not absorb each handler's group.
 */
static bool may_fold(const struct merged_group *outer, const struct merged_group *inner)
{
    const struct stall *a = outer->example;
    const struct stall *b = inner->example;

    return a->cause == b->cause && a->cause != CAUSE_BLOCKED && trunk_depth(a->stack) != 0 &&
           trunk_depth(b->stack) - trunk_depth(a->stack) - 1 < FOLDED_FRAMES_MAX &&
           2 * outer->count >= inner->count &&
           shared_trunk_depth(a->stack, b->stack) == trunk_depth(a->stack) &&
           strcmp(outer->task, inner->task) == 0;
}

static int deepest_first(const void *left, const void *right)
{
    const struct merged_group *a = left;
    const struct merged_group *b = right;

    return RISING(trunk_depth(b->example->stack), trunk_depth(a->example->stack));
}

static void fold_groups(merged_groups *groups)
{
    struct merged_group *items = groups->items;
    size_t kept = 0;

    sort_items(items, groups->count, sizeof *items, deepest_first);
    for (size_t inner = 0; inner < groups->count; inner++) {
        size_t outer = inner + 1;

        while (outer < groups->count && !may_fold(&items[outer], &items[inner]))
            outer++;
        if (outer < groups->count)
            add_counts(&items[outer], &items[inner]);
        else
            items[kept++] = items[inner];
    }
    groups->count = kept;
}

static int costliest_first(const void *left, const void *right)
{
    const struct merged_group *a = left;
    const struct merged_group *b = right;

    return a->total_ns != b->total_ns ? RISING(b->total_ns, a->total_ns) : strcmp(a->task, b->task);
}

merged_groups merge_stall_groups(const struct profile *first)
{
    merged_groups groups = {0};

    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        for (size_t i = 0; i < profile->groups.count; i++) {
            const struct stall_group *group = &profile->groups.items[i];

            add_group(&groups,
                      (struct merged_group){profile, stall_task_name(profile, &group->longest),
                                            &group->longest, group->count, group->total_ns,
                                            group->longest.run.duration_ns});
        }
    }
    fold_groups(&groups);
    sort_items(groups.items, groups.count, sizeof *groups.items, costliest_first);
    return groups;
}
