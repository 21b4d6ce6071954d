#include "host/model/fleet.h"

#include <stdlib.h>
#include <string.h>

/* Past this many groups, stalls are summed by their cause alone. */
#define GROUPS_MAX 5000u

/* Two groups are one bug if so many of their inner functions are the same. */
#define FUNCTIONS_MATCHED 3u

/* The samples of a computing stall may have this many more callees in common in one recording. */
#define CALLEES_MAX 4u

/* A change is at least by this factor, in tenths. */
#define CHANGE_TENTHS 15u

/* A function with no name has another id in each build, so it counts only if all are such. */
static size_t list_functions(const struct stack *stack, uint32_t *ids, size_t room)
{
    size_t count = 0;

    for (int pass = 0; pass < 2 && count == 0; pass++) {
        for (uint32_t depth = trunk_depth(stack); depth-- > 0 && count < room;) {
            const struct frame *frame = outer_frame(stack, depth);

            if (pass != 0 || (frame->function != NULL && is_own_frame(frame)))
                ids[count++] = frame->function_id;
        }
    }
    return count;
}

static uint64_t key_of(const struct merged_group *group)
{
    uint32_t ids[64];
    const struct stall *stall = group->example;
    size_t count = list_functions(stall->stack, ids, COUNT_OF(ids));

    return hash_bytes(hash_text(hash_text(stall->cause, stall->call.text), group->task), ids,
                      count * sizeof *ids);
}

static void add_sums(struct merged_group *sums, const struct merged_group *more)
{
    sums->count += more->count;
    sums->total_ns += more->total_ns;
    sums->longest_ns = later_of(sums->longest_ns, more->longest_ns);
}

static void free_example(struct merged_group *sums)
{
    struct stall *example = (struct stall *)(uintptr_t)sums->example;

    if (example != NULL)
        stall_free(example);
    free(example);
}

static void add_group(struct fleet *fleet, struct merged_group added)
{
    const struct stall plain = {.run = added.example->run, .cause = added.example->cause};
    uint32_t index = id_map_get(&fleet->group_by_key, key_of(&added));
    size_t recording = fleet->recordings.count - 1;

    if (index == NO_INDEX && fleet->groups.count >= GROUPS_MAX) {
        added.task = "(other)";
        added.example = &plain;
        index = id_map_get(&fleet->group_by_key, key_of(&added));
    }
    if (index == NO_INDEX) {
        id_map_put(&fleet->group_by_key, key_of(&added), index = (uint32_t)fleet->groups.count);
        LIST_ADD(fleet->groups)->sums.task = copy_text(added.task);
    }

    struct fleet_group *group = &fleet->groups.items[index];

    if (added.longest_ns >= group->sums.longest_ns) {
        struct stall *example = allocate(1, sizeof *example);

        *example = stall_copy(added.example);
        free_example(&group->sums);
        group->sums.example = example;
    }
    add_sums(&group->sums, &added);
    if (group->sightings.count == 0 ||
        group->sightings.items[group->sightings.count - 1].recording != recording)
        LIST_ADD(group->sightings)->recording = recording;
    group->sightings.items[group->sightings.count - 1].count += added.count;
    group->sightings.items[group->sightings.count - 1].total_ns += added.total_ns;
}

void fleet_add(struct fleet *fleet, const char *source, const struct profile *first,
               const char *error, bool is_damaged)
{
    struct fleet_recording *recording = LIST_ADD(fleet->recordings);

    *recording =
        (struct fleet_recording){source, .error = copy_text(error), .is_damaged = is_damaged};
    if (first == NULL)
        return;

    struct process_sums sums = sum_processes(first);
    merged_groups groups = merge_stall_groups(first);

    recording->host = copy_text(first->process.host);
    recording->program = copy_text(main_process(first)->process.name);
    recording->start_unix_ns = start_time(first);
    recording->has_loop = has_watched_loop(first);
    fleet->watched_ns += recording->watched_ns = watched_time(&sums);
    fleet->stalls += recording->stalls = sums.stalls;
    fleet->threshold_ns = first->stall_ns;
    for (size_t i = 0; i < groups.count; i++)
        add_group(fleet, groups.items[i]);
    free(groups.items);
}

static int costliest_first(const void *left, const void *right)
{
    return RISING(((const struct fleet_group *)right)->sums.total_ns,
                  ((const struct fleet_group *)left)->sums.total_ns);
}

static int heaviest_first(const void *left, const void *right)
{
    const struct sighting *a = left;
    const struct sighting *b = right;

    return a->total_ns != b->total_ns ? RISING(b->total_ns, a->total_ns)
                                      : RISING(a->recording, b->recording);
}

void fleet_sort(struct fleet *fleet)
{
    struct fleet_group *groups = fleet->groups.items;

    sort_items(groups, fleet->groups.count, sizeof *groups, costliest_first);
    for (size_t i = 0; i < fleet->groups.count; i++)
        sort_items(groups[i].sightings.items, groups[i].sightings.count, sizeof(struct sighting),
                   heaviest_first);
}

void fleet_free(struct fleet *fleet)
{
    for (size_t i = 0; i < fleet->recordings.count; i++) {
        free(fleet->recordings.items[i].host);
        free(fleet->recordings.items[i].program);
        free(fleet->recordings.items[i].error);
    }
    for (size_t i = 0; i < fleet->groups.count; i++) {
        free_example(&fleet->groups.items[i].sums);
        free((char *)(uintptr_t)fleet->groups.items[i].sums.task);
        free(fleet->groups.items[i].sightings.items);
    }
    free(fleet->recordings.items);
    free(fleet->groups.items);
    id_map_free(&fleet->group_by_key);
}

/* The cause of most of its time that was its own. */
static bool is_blocking(const struct stall *stall)
{
    return stall->cause == CAUSE_BLOCKED ||
           stall->cause_ns[CAUSE_BLOCKED] > stall->cause_ns[CAUSE_COMPUTING];
}

/* Whether `inner` is the same work as `outer`, seen so many callees further in. */
static bool is_same_work(const struct merged_group *outer, const struct merged_group *inner,
                         size_t callees)
{
    uint32_t ours[FUNCTIONS_MATCHED];
    uint32_t theirs[FUNCTIONS_MATCHED + CALLEES_MAX];
    size_t count = list_functions(outer->example->stack, ours, FUNCTIONS_MATCHED);

    if (is_blocking(outer->example) != is_blocking(inner->example) ||
        (callees != 0 && (count == 0 || is_blocking(outer->example))) ||
        list_functions(inner->example->stack, theirs, FUNCTIONS_MATCHED + callees) !=
            count + callees)
        return false;
    return count != 0 ? memcmp(ours, theirs + callees, count * sizeof *ours) == 0
                      : strcmp(outer->task, inner->task) == 0;
}

static struct change *find_change(change_list *changes, const struct merged_group *group,
                                  size_t side)
{
    for (size_t callees = 0; callees <= CALLEES_MAX; callees++) {
        for (size_t i = 0; i < changes->count; i++) {
            struct change *change = &changes->items[i];
            const struct merged_group *known = described_side(change);

            /* Groups that one recording keeps apart stay apart. */
            if ((callees == 0 || change->sides[side].count == 0) &&
                (is_same_work(known, group, callees) || is_same_work(group, known, callees)))
                return change;
        }
    }
    return LIST_ADD(*changes);
}

/* A single stall has no rate, since it may be one of start-up. Only its length can be compared. */
static bool is_worse(const struct merged_group *one, uint64_t one_watched_ns,
                     const struct merged_group *other, uint64_t other_watched_ns)
{
    bool have_rates = one->count > 1 || other->count > 1;

    return (__uint128_t)one->total_ns * (have_rates ? other_watched_ns : 1) * 10 >
           (__uint128_t)other->total_ns * (have_rates ? one_watched_ns : 1) * CHANGE_TENTHS;
}

static int by_kind(const void *left, const void *right)
{
    const struct change *a = left;
    const struct change *b = right;

    return a->kind != b->kind ? RISING(a->kind, b->kind)
                              : RISING(described_side(b)->total_ns, described_side(a)->total_ns);
}

change_list compare_fleets(const struct fleet fleets[2])
{
    change_list changes = {0};

    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < fleets[side].groups.count; i++) {
            struct merged_group group = fleets[side].groups.items[i].sums;
            const struct stall *example = group.example;

            if (own_ns(example) <= fleets[side].threshold_ns && example->cause == CAUSE_DESCHEDULED)
                continue;

            struct merged_group *sums = &find_change(&changes, &group, side)->sides[side];

            group.total_ns = share_of(group.total_ns, own_ns(example), example->run.duration_ns);
            if (sums->count == 0)
                *sums = group;
            else
                add_sums(sums, &group);
        }
    }
    for (size_t i = 0; i < changes.count; i++) {
        const struct merged_group *old = &changes.items[i].sides[0];
        const struct merged_group *new = &changes.items[i].sides[1];

        changes.items[i].kind =
            old->count == 0                                                  ? CHANGE_NEW
            : new->count == 0                                                ? CHANGE_GONE
            : is_worse(new, fleets[1].watched_ns, old, fleets[0].watched_ns) ? CHANGE_WORSE
            : is_worse(old, fleets[0].watched_ns, new, fleets[1].watched_ns) ? CHANGE_BETTER
                                                                             : CHANGE_NONE;
    }
    sort_items(changes.items, changes.count, sizeof *changes.items, by_kind);
    return changes;
}
