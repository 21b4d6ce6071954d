#include "core/nesting.h"

KYMO_HOT uint32_t who_is_at(const struct kymo_context *context, uint32_t level)
{
    return level != 0 ? context->frames[level - 1].who : context->stack >> 16;
}

static uint32_t depth_of(const struct kymo_context *context)
{
    return context->stack & KYMO_STACK_DEPTH;
}

static bool has_own_time(uint32_t who)
{
    return who > KYMO_FIRST_SHARED_EXECUTOR;
}

/*
 * Returns the entry of the executor at that level. NULL if there is none, or if another thread has
 * called its hooks since.
 */
static struct kymo_executor_entry *entry_at(const struct kymo_recorder *recorder, uint32_t level)
{
    const struct kymo_context *context = kymo_port_context();
    uint32_t executor = who_is_at(context, level) - 1;

    if (executor >= kymo_view(recorder)->shape.executors)
        return NULL;

    struct kymo_executor_entry *entry = &kymo_view(recorder)->executors[executor];

    return kymo_load(&entry->owner) == context->thread + 1 ? entry : NULL;
}

static void resume(struct kymo_executor_entry *entry)
{
    /* Partner: kymo_read_executor, which must see what was taken before it sees the pause end. */
    kymo_fence_release();
    if (KYMO_WITH_NESTING && entry != NULL)
        kymo_port_store_local(&entry->paused_at, 0);
}

void kymo_nest_pop(const struct kymo_recorder *recorder, uint32_t level)
{
    struct kymo_context *context = kymo_port_context();

    if (level == KYMO_NO_LEVEL)
        return;
    if (level == 0) {
        context->stack &= ~KYMO_STACK_BASE_RUNS;
        return;
    }

    struct kymo_executor_entry *below = entry_at(recorder, level - 1);

    context->frames[level - 1].who = KYMO_FRAME_EMPTY;
    kymo_order_for_handlers();
    context->stack = (context->stack & ~KYMO_STACK_DEPTH) | (level - 1);
    kymo_order_for_handlers();
    resume(below);
}

uint32_t kymo_nest_push(struct kymo_recorder *recorder, uint32_t who)
{
    struct kymo_context *context = kymo_port_context();
    uint32_t depth = depth_of(context);

    if (depth == KYMO_NESTING_MAX) {
        kymo_count_shortfall(recorder, KYMO_SHORT_OF_NESTING);
        return KYMO_NO_LEVEL;
    }
    /* A shared executor's run takes no time from a base that is not in a run. */
    if (kymo_is_shared_executor(who - 1) && (context->stack & KYMO_STACK_IN_PROGRESS) == 0)
        context->stack = 0;
    /* The slot is empty until it is filled, and a handler in between passes over it. */
    context->stack++;
    kymo_order_for_handlers();
    context->frames[depth].who = who;
    kymo_order_for_handlers();
    return depth + 1;
}

/* Drops the runs that another thread has ended. */
static void drop_lost_runs(const struct kymo_recorder *recorder, struct kymo_context *context)
{
    for (uint32_t level; (level = depth_of(context)) != 0;) {
        uint32_t who = who_is_at(context, level);

        if (who == KYMO_FRAME_EMPTY || has_own_time(who) || entry_at(recorder, level) != NULL)
            break;
        kymo_nest_pop(recorder, level);
    }
    if (entry_at(recorder, 0) == NULL)
        context->stack &= KYMO_STACK_DEPTH;
}

uint32_t kymo_nest_find(struct kymo_recorder *recorder, uint32_t who)
{
    struct kymo_context *context = kymo_port_context();

    drop_lost_runs(recorder, context);

    uint32_t level = depth_of(context);

    while (level > 0 && who_is_at(context, level) != who)
        level--;
    if (level == 0 && (who_is_at(context, 0) != who || !(context->stack & KYMO_STACK_BASE_RUNS)))
        return KYMO_NO_LEVEL;
    /* Levels above it belong to a handler that left by longjmp, or to a run that does not nest. */
    for (uint32_t top; (top = depth_of(context)) > level;) {
        if (who_is_at(context, top) == KYMO_FRAME_INTERRUPT)
            kymo_count_shortfall(recorder, KYMO_UNFINISHED_INTERRUPTS);
        else if (kymo_is_shared_executor(who_is_at(context, top) - 1))
            kymo_count_shortfall(recorder, KYMO_UNPAIRED_HOOKS);
        kymo_nest_pop(recorder, top);
        context->unframed = 0;
    }
    return level;
}

uint32_t kymo_nest_place(struct kymo_recorder *recorder, uint32_t executor, bool runs)
{
    struct kymo_context *context = kymo_port_context();
    struct kymo_executor_entry *entry = &kymo_view(recorder)->executors[executor];

    kymo_store(&entry->owner, context->thread + 1);
    kymo_order_for_handlers();
    if ((context->stack & KYMO_STACK_IN_PROGRESS) == 0) {
        context->stack = kymo_stack_with_base(executor, runs);
        kymo_order_for_handlers();
        resume(entry);
        return runs ? 0 : KYMO_NO_LEVEL;
    }
    /* The executor was the base, and now runs inside the interrupt, so it stops being the base. */
    if (who_is_at(context, 0) == executor + 1)
        context->stack &= KYMO_STACK_DEPTH;
    kymo_order_for_handlers();
    resume(entry);
    return runs ? kymo_nest_push(recorder, executor + 1) : KYMO_NO_LEVEL;
}

void kymo_nest_pause(const struct kymo_recorder *recorder, uint32_t level, uint64_t now)
{
    if (!KYMO_WITH_NESTING || level == KYMO_NO_LEVEL)
        return;
    while (level-- > 0) {
        struct kymo_executor_entry *entry = entry_at(recorder, level);

        if (entry != NULL && kymo_load_64(&entry->paused_at) == 0)
            kymo_port_store_local(&entry->paused_at, now - kymo_load_64(&entry->taken) + 1);
    }
}

void kymo_nest_take(const struct kymo_recorder *recorder, uint32_t level, uint64_t ticks)
{
    if (!KYMO_WITH_NESTING || level == KYMO_NO_LEVEL)
        return;
    while (level-- > 0) {
        struct kymo_executor_entry *entry = entry_at(recorder, level);

        if (entry != NULL)
            kymo_port_add_local(&entry->taken, ticks);
        else if (has_own_time(who_is_at(kymo_port_context(), level)))
            kymo_port_add_local(&kymo_frame_at(level)->taken, ticks);
    }
}

void kymo_nest_end_interrupts(const struct kymo_recorder *recorder, uint32_t executor)
{
    const struct kymo_context *context = kymo_port_context();

    for (uint32_t level; who_is_at(context, 0) == executor + 1 &&
                         (level = depth_of(context)) != 0 &&
                         who_is_at(context, level) == KYMO_FRAME_INTERRUPT;) {
        const struct kymo_frame *frame = kymo_frame_at(level);

        kymo_nest_take(recorder, level,
                       kymo_ticks_between(frame->since + frame->taken, kymo_port_counter()));
        kymo_nest_pop(recorder, level);
    }
}

/* Returns the executor at that level if it is in a run, or else UINT32_MAX. */
static uint32_t runner_at(const struct kymo_recorder *recorder, uint32_t level)
{
    const struct kymo_executor_entry *entry = entry_at(recorder, level);

    return entry != NULL && kymo_executor_state(entry)->phase == KYMO_PHASE_RUNNING
               ? who_is_at(kymo_port_context(), level) - 1
               : UINT32_MAX;
}

uint32_t kymo_innermost_executor(const struct kymo_recorder *recorder)
{
    uint32_t executor = UINT32_MAX;

    for (uint32_t level = depth_of(kymo_port_context()) + 1; executor == UINT32_MAX && level-- > 0;)
        executor = runner_at(recorder, level);
    return executor;
}

uint32_t kymo_nest_top(const struct kymo_recorder *recorder, uint32_t *who)
{
    uint32_t level = depth_of(kymo_port_context());

    *who = who_is_at(kymo_port_context(), level);
    return has_own_time(*who) || runner_at(recorder, level) != UINT32_MAX ? level : KYMO_NO_LEVEL;
}

uint32_t kymo_running_node(const struct kymo_recorder *recorder)
{
    uint32_t who;
    uint32_t level = kymo_nest_top(recorder, &who);

    if (level == KYMO_NO_LEVEL || who == KYMO_FRAME_INTERRUPT)
        return KYMO_NO_NODE;
    return kymo_is_shared_executor(who - 1)
               ? kymo_frame_at(level)->node & 0xffffu
               : kymo_executor_state(&kymo_view(recorder)->executors[who - 1])->node;
}
