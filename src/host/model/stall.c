#include "host/model/stall.h"

#include "format/stream.h"
#include "host/util/text.h"
#include "host/util/time_range.h"

#include <stdlib.h>
#include <string.h>

/* Past this many groups, further kinds of stall are summed by their cause alone. */
#define GROUPS_MAX 256u

bool is_same_run(const struct run *one, const struct run *other)
{
    const struct run *shorter = one->duration_ns < other->duration_ns ? one : other;
    const struct run *longer = shorter == one ? other : one;
    uint64_t instant_ns = shorter->start_ns + shorter->duration_ns / 2;

    return one->executor == other->executor && longer->start_ns <= instant_ns &&
           instant_ns <= longer->end_ns;
}

struct stall stall_copy(const struct stall *stall)
{
    struct stall copy = *stall;

    stack_retain(copy.stack);
    stack_retain(copy.waiting_for.stack);
    copy.waiting_for.name = copy_text(copy.waiting_for.name);
    copy.task = copy_text(copy.task);
    copy.test = copy_text(copy.test);
    copy.samples.room = copy.samples.count;
    copy.samples.items =
        copy.samples.count != 0 ? allocate(copy.samples.count, sizeof *copy.samples.items) : NULL;
    for (size_t i = 0; i < copy.samples.count; i++) {
        copy.samples.items[i] = stall->samples.items[i];
        stack_retain(copy.samples.items[i].stack);
    }
    return copy;
}

void stall_free(struct stall *stall)
{
    stack_release(stall->stack);
    stack_release(stall->waiting_for.stack);
    free(stall->waiting_for.name);
    free(stall->task);
    free(stall->test);
    for (size_t i = 0; i < stall->samples.count; i++)
        stack_release(stall->samples.items[i].stack);
    free(stall->samples.items);
    *stall = (struct stall){0};
}

void stall_list_free(stall_list *stalls)
{
    for (size_t i = 0; i < stalls->count; i++)
        stall_free(&stalls->items[i]);
    free(stalls->items);
    *stalls = (stall_list){0};
}

const struct stall *find_stall(const stall_list *stalls, const struct run *run)
{
    for (size_t i = stalls->count; i-- > 0;) {
        if (!stalls->items[i].is_between_runs && is_same_run(&stalls->items[i].run, run))
            return &stalls->items[i];
    }
    return NULL;
}

int worst_run_first(const struct run *one, const struct run *other)
{
    if (one->duration_ns != other->duration_ns)
        return RISING(other->duration_ns, one->duration_ns);
    return one->start_ns != other->start_ns ? RISING(one->start_ns, other->start_ns)
                                            : RISING(one->executor, other->executor);
}

uint64_t explained_ns(const struct stall *stall)
{
    return stall->cause_ns[CAUSE_COMPUTING] + stall->cause_ns[CAUSE_BLOCKED] +
           stall->cause_ns[CAUSE_DESCHEDULED];
}

uint64_t own_ns(const struct stall *stall)
{
    return earlier_by(stall->run.duration_ns, stall->cause_ns[CAUSE_DESCHEDULED]);
}

/* The samples that are not blocked share the computing and the descheduled time between them. */
uint64_t own_sample_ns(const struct stall *stall, const struct sample *sample)
{
    uint64_t computing_ns = stall->cause_ns[CAUSE_COMPUTING];

    return sample->state == CAUSE_BLOCKED
               ? sample->weight_ns
               : share_of(sample->weight_ns, computing_ns,
                          computing_ns + stall->cause_ns[CAUSE_DESCHEDULED]);
}

static bool is_same_sample(const struct sample *one, const struct sample *other)
{
    return one->state == other->state && strcmp(one->call.text, other->call.text) == 0 &&
           one->stack->flags == other->stack->flags &&
           is_same_stack(whole_stack(one->stack), whole_stack(other->stack));
}

void stall_add_sample(struct stall *stall, struct sample sample)
{
    size_t at = 0;

    while (at < stall->samples.count && !is_same_sample(&stall->samples.items[at], &sample))
        at++;
    if (at < stall->samples.count) {
        sample.weight_ns += stall->samples.items[at].weight_ns;
        stack_release(stall->samples.items[at].stack);
    } else if (at < STALL_SAMPLES_MAX) {
        LIST_EXTEND(stall->samples, at + 1);
    } else {
        stack_release(sample.stack);
        return;
    }
    for (; at > 0 && stall->samples.items[at - 1].weight_ns < sample.weight_ns; at--)
        stall->samples.items[at] = stall->samples.items[at - 1];
    stall->samples.items[at] = sample;
}

bool are_alike(const struct stall *one, const struct stall *other)
{
    return one->cause == other->cause && strcmp(one->call.text, other->call.text) == 0 &&
           trunk_depth(one->stack) == trunk_depth(other->stack) &&
           shared_trunk_depth(one->stack, other->stack) == trunk_depth(one->stack);
}

void group_list_free(group_list *groups)
{
    for (size_t i = 0; i < groups->count; i++)
        stall_free(&groups->items[i].longest);
    free(groups->items);
    *groups = (group_list){0};
}

static struct stall_group *find_group(const group_list *groups, const struct stall *stall)
{
    for (size_t i = 0; i < groups->count; i++) {
        const struct stall *longest = &groups->items[i].longest;

        if (longest->run.task == stall->run.task && are_alike(longest, stall))
            return &groups->items[i];
    }
    return NULL;
}

static void add_to_group(group_list *groups, const struct stall *stall)
{
    struct stall plain = {.run = stall->run, .cause = stall->cause};
    struct stall_group *group = find_group(groups, stall);

    if (group == NULL && groups->count >= GROUPS_MAX) {
        plain.run.task = KYMO_NODE_OTHER;
        stall = &plain;
        group = find_group(groups, stall);
    }
    if (group == NULL)
        group = LIST_ADD(*groups);

    /* One bug in tasks of many names is one group, which has none of those names. */
    bool has_one_task = group->count == 0 || is_same_text(group->longest.task, stall->task);

    group->count++;
    group->total_ns += stall->run.duration_ns;
    if (stall->run.duration_ns >= group->longest.run.duration_ns) {
        stall_free(&group->longest);
        group->longest = stall_copy(stall);
    }
    if (!has_one_task) {
        free(group->longest.task);
        group->longest.task = NULL;
    }
}

static uint64_t off_trunk_ns(const struct stall *stall)
{
    uint64_t ns = own_ns(stall);

    for (size_t i = 0; i < stall->samples.count; i++) {
        const struct sample *sample = &stall->samples.items[i];

        if (shared_trunk_depth(stall->stack, sample->stack) == trunk_depth(stall->stack))
            ns = earlier_by(ns, own_sample_ns(stall, sample));
    }
    return ns;
}

static void note_dropped(struct stall_table *table, const struct stall *stall)
{
    size_t at = 0;

    while (at < table->dropped.count &&
           (table->dropped.items[at].kind.run.task != stall->run.task ||
            !are_alike(&table->dropped.items[at].kind, stall)))
        at++;
    if (at == GROUPS_MAX)
        return;
    if (at == table->dropped.count)
        LIST_ADD(table->dropped)->kind =
            (struct stall){stall->run, .cause = stall->cause, .call = stall->call,
                           .stack = stack_retain(stall->stack)};

    struct dropped_stalls *dropped = &table->dropped.items[at];

    dropped->count++;
    dropped->own_ns = later_of(dropped->own_ns, own_ns(stall));
    dropped->off_trunk_ns = later_of(dropped->off_trunk_ns, off_trunk_ns(stall));
    dropped->kind.run.duration_ns = later_of(dropped->kind.run.duration_ns, stall->run.duration_ns);
}

void stall_table_add(struct stall_table *table, const struct stall *stall)
{
    stall_list *stalls = &table->stalls;

    *LIST_ADD(*stalls) = stall_copy(stall);
    /* The watcher keeps only a few of these. */
    if (stall->is_between_runs)
        return;
    add_to_group(&table->groups, stall);
    if (stalls->count <= STALLS_KEPT)
        return;

    struct stall *least = &stalls->items[stalls->count - 1];

    for (struct stall *other = stalls->items; other != stalls->items + stalls->count; other++) {
        if (!other->is_between_runs && worst_run_first(&other->run, &least->run) > 0)
            least = other;
    }
    note_dropped(table, least);
    stall_free(least);
    *least = stalls->items[--stalls->count];
}

void stall_table_free(struct stall_table *table)
{
    stall_list_free(&table->stalls);
    group_list_free(&table->groups);
    while (table->dropped.count > 0)
        stall_free(&table->dropped.items[--table->dropped.count].kind);
    free(table->dropped.items);
    table->dropped.items = NULL;
    table->dropped.room = 0;
}
