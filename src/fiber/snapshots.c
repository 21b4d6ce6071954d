#include "fiber/group.h"

#include <errno.h>
#include <string.h>

const char *kymo_fiber_name(const struct kymo_fiber *fiber)
{
    const char *name =
        kymo_node_name((const kymo_node *)(uintptr_t)(kymo_load(&fiber->slot.owner) + 1));

    return name != NULL ? name : "(unnamed)";
}

static int lock_group(unsigned id, bool is_valid_call, struct group **group)
{
    if (!is_valid_call || id >= KYMO_GROUPS)
        return -EINVAL;
    if (kymo_is_forked_child)
        return -ECHILD;
    if ((*group = kymo_find_group(id)) == NULL)
        return -ENOENT;
    spin_lock(&(*group)->lock);
    return 0;
}

int kymo_group_snapshot(unsigned id, struct kymo_group_snapshot *out, size_t size)
{
    uint64_t words[KYMO_GROUP_WORDS];
    struct group *group;
    int result = lock_group(id, out != NULL && size == sizeof *out, &group);

    if (result != 0)
        return result;

    struct kymo_group_gauges gauges = group->gauges;
    /* Under the lock, or idle time could run on past a wake-up, and shrink in the next snapshot. */
    uint64_t now = monotonic_ns();

    memcpy(words, group->words, sizeof words);
    spin_unlock(&group->lock);
    *out = kymo_group_figures(id, &gauges, words, now);
    return 0;
}

static struct kymo_task_snapshot describe(const struct kymo_fiber *fiber)
{
    bool has_finished = fiber->state == KYMO_TASK_FINISHED;

    return (struct kymo_task_snapshot){
        .instance = fiber->slot.task,
        .state = fiber->state,
        .base_priority = KYMO_PRIORITY_MAX - fiber->level,
        .flags = (fiber->waits & WAIT_FLAGS) | (fiber->pins != 0 ? KYMO_TASK_PINNED_FLAG : 0) |
                 (fiber->is_cancelled && !has_finished ? KYMO_TASK_DESTROY_REQUESTED_FLAG : 0),
        .stack_usable_bytes = has_finished ? 0 : fiber->stack.size,
        .name = kymo_fiber_name(fiber),
    };
}

int kymo_task_snapshots(unsigned id, struct kymo_task_snapshot *items, size_t room, size_t size,
                        size_t *count, uint64_t *total)
{
    struct group *group;
    size_t copied = 0;
    int result = lock_group(
        id, items != NULL && room != 0 && size == sizeof *items && count != NULL && total != NULL,
        &group);

    if (result != 0)
        return result;
    for (struct link *link = group->members.first; link != NULL && copied < room; link = link->next)
        items[copied++] = describe(OWNER_OF(link, struct kymo_fiber, membership));
    *total = kymo_group_figures(id, &group->gauges, group->words, 0).members;
    spin_unlock(&group->lock);
    *count = copied;
    return 0;
}

uint64_t kymo_current_task_instance(void)
{
    const struct group *group = kymo_own_group;
    const struct kymo_fiber *fiber = group != NULL ? kymo_load(&group->current) : NULL;

    return fiber != NULL ? fiber->slot.task : KYMO_NO_TASK_INSTANCE;
}

int kymo_stack_pool_snapshot(struct kymo_stack_pool_snapshot *out, size_t size)
{
    if (out == NULL || size != sizeof *out)
        return -EINVAL;
    if (kymo_is_forked_child)
        return -ECHILD;
    *out = kymo_pool_figures();
    return 0;
}
