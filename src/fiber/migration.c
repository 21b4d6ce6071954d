#include "fiber/migration.h"

#include "fiber/scheduler.h"

#include <errno.h>

int kymo_enter_group(const struct kymo_fiber *self, unsigned id, struct group **group)
{
    if (id >= KYMO_GROUPS)
        return -EINVAL;
    if (id >= KYMO_FIRST_DEDICATED_GROUP &&
        (self == NULL ||
         (self->group->id != id && (self->reservation == NULL || self->reservation->id != id))))
        return -EPERM;
    return kymo_open_group(id, group);
}

int kymo_migrate(unsigned id)
{
    struct kymo_fiber *self = current_fiber();
    struct group *target;

    if (self == NULL)
        return -EPERM;

    struct group *group = self->group;

    if (id == group->id)
        return 0;

    int result = self->pins != 0 ? -EBUSY : kymo_enter_group(self, id, &target);

    if (result != 0)
        return result;
    kymo_note_migration_(group->id, id);
    spin_lock(&group->lock);
    self->state = KYMO_TASK_MIGRATING;
    group->gauges.migrating++;
    group->deferred_work = (struct deferred_work){self, target};
    switch_to(group, self, schedule_next(group, true, true), KYMO_REASON_MIGRATION);
    return 0;
}

void kymo_send_migrant(struct kymo_fiber *fiber, struct group *target)
{
    kymo_wake_slot_(&fiber->slot, &fiber->slot, KYMO_EVENT_EMPTY, 0);
    spin_lock(&target->lock);
    fiber->next = target->arrivals;
    /* Partner: kymo_take_arrivals, which looks before it locks. */
    kymo_store(&target->arrivals, fiber);
    unlock_and_notify(target);
}

/* This takes both groups' locks, so that the fiber is in exactly one at every instant. */
static void take_in(struct group *group, struct kymo_fiber *fiber)
{
    struct group *source = fiber->group;

    spin_lock(source->id < group->id ? &source->lock : &group->lock);
    spin_lock(source->id < group->id ? &group->lock : &source->lock);
    list_remove(&source->members, &fiber->membership);
    source->gauges.migrating--;
    count_word(source, KYMO_GROUP_MIGRATIONS_OUT);
    kymo_publish_gauges(source);
    /* Partner: kymo_lock_group_of. */
    kymo_store(&fiber->group, group);
    list_append(&group->members, &fiber->membership);
    enqueue(group, fiber);
    count_word(group, KYMO_GROUP_MIGRATIONS_IN);
    publish_ready_and_waiting(group);
    spin_unlock(&source->lock);
    spin_unlock(&group->lock);
}

void kymo_take_arrivals(struct group *group)
{
    struct kymo_fiber *in_order = NULL;

    if (kymo_load(&group->arrivals) == NULL)
        return;
    spin_lock(&group->lock);
    for (struct kymo_fiber *fiber; (fiber = group->arrivals) != NULL; in_order = fiber) {
        kymo_store(&group->arrivals, fiber->next);
        fiber->next = in_order;
    }
    spin_unlock(&group->lock);
    for (struct kymo_fiber *fiber; (fiber = in_order) != NULL;) {
        in_order = fiber->next;
        take_in(group, fiber);
    }
}

int kymo_current_group(void)
{
    const struct kymo_fiber *self = current_fiber();

    return self != NULL ? (int)self->group->id : -EPERM;
}

static int change_pins(bool adds)
{
    struct kymo_fiber *self = current_fiber();

    if (self == NULL)
        return -EPERM;
    if (self->pins == (adds ? UINT32_MAX : 0))
        return -EINVAL;

    struct group *group = self->group;

    spin_lock(&group->lock);
    group->gauges.pinned -= self->pins != 0;
    self->pins += adds ? 1 : UINT32_MAX;
    group->gauges.pinned += self->pins != 0;
    kymo_publish_gauges(group);
    spin_unlock(&group->lock);
    return 0;
}

int kymo_pin(void)
{
    return change_pins(true);
}

int kymo_unpin(void)
{
    return change_pins(false);
}

static bool try_to_reserve(struct group *group)
{
    const struct kymo_group_gauges *gauges = &group->gauges;

    spin_lock(&group->lock);

    bool is_free = group->words[KYMO_GROUP_RESERVED] == 0 && group->arrivals == NULL &&
                   (gauges->ready | gauges->waiting | gauges->running) == 0;

    if (is_free)
        set_word(group, KYMO_GROUP_RESERVED, true);
    spin_unlock(&group->lock);
    return is_free;
}

int kymo_group_reserve(void)
{
    struct kymo_fiber *self = current_fiber();

    if (self == NULL || self->reservation != NULL)
        return self == NULL ? -EPERM : -EALREADY;
    for (unsigned id = KYMO_FIRST_DEDICATED_GROUP; id < KYMO_GROUPS; id++) {
        struct group *group;
        int result = kymo_open_group(id, &group);

        if (result != 0)
            return result;
        if (try_to_reserve(group)) {
            self->reservation = group;
            return (int)id;
        }
    }
    return -EAGAIN;
}

void kymo_end_reservation(struct kymo_fiber *fiber)
{
    spin_lock(&fiber->reservation->lock);
    set_word(fiber->reservation, KYMO_GROUP_RESERVED, false);
    spin_unlock(&fiber->reservation->lock);
    fiber->reservation = NULL;
}

int kymo_group_release(void)
{
    struct kymo_fiber *self = current_fiber();

    if (self == NULL || self->reservation == NULL)
        return self == NULL ? -EPERM : -EINVAL;
    if (self->reservation == self->group)
        return -EBUSY;
    kymo_end_reservation(self);
    return 0;
}
