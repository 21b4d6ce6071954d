#include "core/nesting.h"

#include "core/totals.h"

/* Only signal handlers and interrupts of this thread share the stack. */
#define order_for_handlers() __atomic_signal_fence(__ATOMIC_SEQ_CST)

/* The frame's executor, unless that run was ended by another thread or by a restart. */
static struct kymo_executor_entry *open_run_of(const struct kymo_recorder *recorder,
                                               const struct kymo_frame *frame)
{
    if (frame->executor >= recorder->view.shape.executors)
        return NULL;

    struct kymo_executor_entry *entry = &recorder->view.executors[frame->executor];

    return kymo_load_64(&kymo_executor_state(entry)->since) == frame->since ? entry : NULL;
}

static struct kymo_executor_entry *run_below(const struct kymo_recorder *recorder,
                                             const struct kymo_context *context, uint32_t index)
{
    return index > 0 ? open_run_of(recorder, &context->frames[index - 1]) : NULL;
}

static void drop_stale_frames(const struct kymo_recorder *recorder, struct kymo_context *context)
{
    for (; context->depth > 0; context->depth--) {
        const struct kymo_frame *top = &context->frames[context->depth - 1];

        if (top->executor == KYMO_FRAME_INTERRUPT
                ? top->since >= recorder->view.header->started.counter
                : open_run_of(recorder, top) != NULL)
            break;
    }
}

void kymo_nest_enter(struct kymo_recorder *recorder, uint32_t executor, uint64_t now)
{
    struct kymo_context *context = kymo_port_context();

    drop_stale_frames(recorder, context);

    uint32_t depth = context->depth;

    if (depth == KYMO_NESTING_MAX) {
        kymo_count_shortfall(recorder, KYMO_SHORT_OF_NESTING);
        return;
    }
    /* Written twice: a handler may use the slot before it is taken, and read it right after. */
    context->frames[depth] = (struct kymo_frame){now, executor};
    order_for_handlers();
    context->depth = depth + 1;
    order_for_handlers();
    context->frames[depth] = (struct kymo_frame){now, executor};

    struct kymo_executor_entry *outer = run_below(recorder, context, depth);

    if (outer != NULL)
        kymo_store_64(&outer->preempted_origin, now - kymo_load_64(&outer->preempted_ticks) + 1);
}

/* Whether a run that began inside frame `index` is still open: the two overlap, and do not nest. */
static bool has_open_run_above(const struct kymo_recorder *recorder,
                               const struct kymo_context *context, uint32_t index)
{
    while (++index < context->depth) {
        if (open_run_of(recorder, &context->frames[index]) != NULL)
            return true;
    }
    return false;
}

void kymo_nest_leave(struct kymo_recorder *recorder, uint32_t executor, uint64_t now)
{
    struct kymo_context *context = kymo_port_context();
    uint32_t index = context->depth;

    while (index > 0 && context->frames[index - 1].executor != executor)
        index--;
    if (index-- == 0)
        return;

    struct kymo_executor_entry *outer = run_below(recorder, context, index);

    /* Before the frame goes, so that no handler adds to the same run meanwhile. */
    if (outer != NULL) {
        kymo_store_64(&outer->preempted_ticks,
                      kymo_load_64(&outer->preempted_ticks) +
                          kymo_ticks_between(context->frames[index].since, now));
        /* Partner: kymo_read_preempted. */
        kymo_fence_release();
        kymo_store_64(&outer->preempted_origin, 0);
    }
    order_for_handlers();
    /* An executor number that is never valid makes the frame go once it is on top. */
    if (has_open_run_above(recorder, context, index))
        context->frames[index].executor = KYMO_FRAME_INTERRUPT - 1;
    else
        context->depth = index;
}

const struct kymo_executor_state *kymo_innermost_run(const struct kymo_recorder *recorder,
                                                     uint32_t *executor)
{
    const struct kymo_context *context = kymo_port_context();

    for (uint32_t index = context->depth; index-- > 0;) {
        const struct kymo_executor_entry *entry = open_run_of(recorder, &context->frames[index]);

        if (entry != NULL) {
            *executor = context->frames[index].executor;
            return kymo_executor_state(entry);
        }
    }
    return NULL;
}
