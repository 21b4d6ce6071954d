/* A fiber's life: spawn, end, join and detach. */
#include "fiber/migration.h"
#include "fiber/records.h"
#include "fiber/waiting.h"
#include "format/option_size.h"

#include <unistd.h>

#define STACK_SIZE_MIN ((size_t)16 << 10)
#define STACK_SIZE_MAX ((size_t)1 << 30)
#define DEFAULT_STACK_SIZE ((size_t)128 << 10)
#define DEFAULT_DORMANCY_AFTER_NS NS_PER_SECOND

/* Under the lock. Returns whether it was still pinned. */
static bool drop_pins(struct group *group, struct kymo_fiber *self)
{
    bool was_pinned = self->pins != 0;

    group->gauges.pinned -= was_pinned;
    self->pins = 0;
    return was_pinned;
}

struct successor {
    struct context *context;
    struct kymo_fiber *fiber;
};

/*
 * Ends the fiber. Its record may be freed once the group is unlocked, so all that is needed after
 * that is copied first.
 */
__attribute__((noinline)) static struct successor finish(struct kymo_fiber *self)
{
    struct group *group = self->group;
    struct kymo_task_slot slot = {.task = self->slot.task, .owner = kymo_load(&self->slot.owner)};

    refuse_forked_child();
    if (self->reservation != NULL)
        kymo_end_reservation(self);
    kymo_retire_stack(&group->warm, &self->stack);
    spin_lock(&group->lock);

    struct waiter *joiner = self->joiner;
    bool is_detached = self->is_detached;
    bool joiner_is_here = joiner != NULL && joiner->fiber != NULL && joiner->fiber->group == group;
    bool changed_many = drop_pins(group, self);

    self->state = KYMO_TASK_FINISHED;
    if (joiner != NULL || is_detached) {
        list_remove(&group->members, &self->membership);
    } else {
        group->gauges.finished++;
        changed_many = true;
    }
    if (joiner_is_here)
        wake_locked(group, joiner, KYMO_EVENT_THREAD_DELETE, slot.task);

    struct next_run next = schedule_next(group, changed_many, false);

    if (!joiner_is_here)
        kymo_record(KYMO_EVENT_THREAD_DELETE, slot.task);

    /* The run is billed before a joiner is woken, so that the joiner finds all of its time. */
    struct context *context = account_switch(group, &slot, next, KYMO_REASON_END);

    if (joiner != NULL && !joiner_is_here)
        kymo_wake(joiner);
    if (is_detached)
        kymo_free_record(self);
    return (struct successor){context, next.fiber};
}

/*
 * Every call in here returns, which keeps the processor's prediction of return addresses in step.
 */
static void run_body(void *fiber)
{
    struct kymo_fiber *self = fiber;

    kymo_enter_context();
    self->body(self->argument);

    void *tsan_fiber = self->context.tsan_fiber;
    struct successor next = finish(self);

    leave_context(tsan_fiber, next.context, next.fiber);
}

static int read_options(const struct kymo_fiber_options *given, struct kymo_fiber_options *options)
{
    *options = (struct kymo_fiber_options){0};
    if (given != NULL) {
        if (!kymo_are_known_options(given, given->size, sizeof *options))
            return -EINVAL;
        *options = *given;
    }
    if (options->stack_size == 0) {
        options->stack_size = DEFAULT_STACK_SIZE;
    } else if (options->stack_size >= STACK_SIZE_MIN && options->stack_size <= STACK_SIZE_MAX) {
        size_t page = (size_t)getpagesize();

        options->stack_size = (options->stack_size + page - 1) & ~(page - 1);
    } else {
        return -EINVAL;
    }
    return options->priority >= KYMO_PRIORITY_MIN && options->priority <= KYMO_PRIORITY_MAX &&
                   options->dormancy <= KYMO_DORMANCY_PAGE_OUT && options->group <= KYMO_GROUPS
               ? 0
               : -EINVAL;
}

static void fill_record(struct kymo_fiber *fiber, const struct kymo_fiber_options *options,
                        uint64_t instance)
{
    /* A handle of the default set is its node's number plus one. */
    uintptr_t node = options->name != NULL ? (uintptr_t)kymo_node_open(options->name) : 0;

    fiber->level = (uint8_t)(KYMO_PRIORITY_MAX - options->priority);
    fiber->is_cancelled = false;
    fiber->is_cancellable = true;
    fiber->waits = fiber->quick_calls = 0;
    fiber->slot = (struct kymo_task_slot){
        .task = instance, .owner = node != 0 ? (uint32_t)node - 1 : KYMO_NODE_UNNAMED};
    fiber->timer.previous = NULL;
    fiber->magic = FIBER_MAGIC;
    fiber->pins = 0;
    fiber->dormancy = (uint8_t)options->dormancy;
    fiber->dormancy_after_ns =
        options->dormancy_after_ns != 0 ? options->dormancy_after_ns : DEFAULT_DORMANCY_AFTER_NS;
    fiber->joiner = NULL;
    fiber->reservation = NULL;
    kymo_make_context(&fiber->context, fiber->stack.bottom, fiber->stack.size, run_body);
}

/* The stack comes first, since having one keeps a shutdown from stopping the group. */
static int find_room(struct kymo_fiber *fiber, const struct kymo_fiber *parent,
                     const struct kymo_fiber_options *options, uint64_t *instance)
{
    int result = kymo_take_stack(parent != NULL ? &parent->group->warm : NULL, options->stack_size,
                                 &fiber->stack, instance);

    if (result != 0)
        return result;
    if (options->group == 0 && parent != NULL) {
        fiber->group = parent->group;
        return 0;
    }
    result = kymo_enter_group(parent, options->group != 0 ? options->group - 1 : 0, &fiber->group);
    if (result != 0) {
        struct warm_stacks unused = {0};

        kymo_retire_stack(&unused, &fiber->stack);
        kymo_release_warm_stacks(&unused);
    }
    return result;
}

int kymo_spawn(kymo_fiber **handle, const struct kymo_fiber_options *given, void (*body)(void *),
               void *argument)
{
    const struct kymo_fiber *parent = current_fiber();
    struct kymo_fiber_options options;
    uint64_t instance = 0;

    if (body == NULL || read_options(given, &options) != 0)
        return -EINVAL;

    struct kymo_fiber *fiber = kymo_take_record();
    int result = fiber != NULL ? find_room(fiber, parent, &options, &instance) : -ENOMEM;

    if (result != 0) {
        if (fiber != NULL)
            kymo_free_record(fiber);
        return result;
    }

    struct group *group = fiber->group;

    fill_record(fiber, &options, instance);
    fiber->body = body;
    fiber->argument = argument;
    fiber->is_detached = handle == NULL;
    if (handle != NULL)
        *handle = fiber;
    kymo_wake_slot_(&fiber->slot, current_slot(), KYMO_EVENT_THREAD_CREATE, instance);
    spin_lock(&group->lock);
    list_append(&group->members, &fiber->membership);
    enqueue(group, fiber);
    publish_ready_and_waiting(group);
    unlock_and_notify(group);
    return 0;
}

struct group *kymo_lock_group_of(const struct kymo_fiber *fiber)
{
    if (fiber->magic != FIBER_MAGIC)
        kymo_abort_runtime(KYMO_FATAL_SCHEDULER_INVARIANT,
                           "a fiber's handle was used after its release");
    for (;;) {
        struct group *group = kymo_load(&fiber->group);

        spin_lock(&group->lock);
        if (likely(kymo_load(&fiber->group) == group))
            return group;
        spin_unlock(&group->lock);
    }
}

/*
 * Gives up the handle, to `joiner` or with NULL to the fiber itself. Returns its group, still
 * locked, or NULL if it had finished and is freed.
 */
HOT struct group *release_handle(struct kymo_fiber *fiber, struct waiter *joiner)
{
    struct group *group = kymo_lock_group_of(fiber);

    if (unlikely(fiber->joiner != NULL || fiber->is_detached)) {
        spin_unlock(&group->lock);
        kymo_abort_runtime(KYMO_FATAL_SCHEDULER_INVARIANT, "a fiber was joined or detached twice");
    }
    fiber->joiner = joiner;
    fiber->is_detached = joiner == NULL;
    if (fiber->state != KYMO_TASK_FINISHED)
        return group;
    list_remove(&group->members, &fiber->membership);
    group->gauges.finished--;
    kymo_publish_gauges(group);
    spin_unlock(&group->lock);
    kymo_free_record(fiber);
    return NULL;
}

int kymo_join(kymo_fiber *fiber)
{
    struct waiter waiter = {.fiber = current_fiber()};

    if (fiber == NULL || fiber == waiter.fiber)
        return fiber == NULL ? -EINVAL : -EDEADLK;

    struct group *group = release_handle(fiber, &waiter);

    if (group == NULL)
        return 0;
    if (likely(waiter.fiber != NULL && waiter.fiber->group == group)) {
        suspend_locked(&waiter, 0, KYMO_REASON_JOIN, false);
    } else {
        spin_unlock(&group->lock);
        park(&waiter, KYMO_NO_DEADLINE, 0, KYMO_REASON_JOIN);
    }
    kymo_free_record(fiber);
    return 0;
}

int kymo_detach(kymo_fiber *fiber)
{
    refuse_forked_child();
    if (fiber == NULL)
        return -EINVAL;

    struct group *group = release_handle(fiber, NULL);

    if (group != NULL)
        spin_unlock(&group->lock);
    return 0;
}
