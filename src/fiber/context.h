/* Switching stacks, and telling the sanitizers. Each architecture has the two routines in assembly.
 */
#ifndef KYMO_FIBER_CONTEXT_H
#define KYMO_FIBER_CONTEXT_H

#include "fiber/spinlock.h"

struct context {
    void *stack_pointer;
    char *stack_bottom;
    size_t stack_size;
    void *tsan_fiber;
};

/* Returns the `message` of the switch that comes back. */
void *kymo_switch_stacks(void **save, void *stack_pointer, void *message);

/* Returns a stack pointer, the first switch to which calls `entry` with its message. */
void *kymo_prepare_stack(void *top, void (*entry)(void *message));

/* Whether a sanitizer is in the process. Its calls are found at run time, so one build serves all.
 */
extern __attribute__((visibility("hidden"))) bool kymo_is_sanitized;

void kymo_find_sanitizers(void);

/* The first describes the calling thread's own stack, and the second a new one. */
void kymo_adopt_context(struct context *context);
void kymo_make_context(struct context *context, char *bottom, size_t size, void (*entry)(void *));

/* `from` is NULL for a context that has ended, whose `tsan_fiber` is `ended`. */
void *kymo_switch_sanitized(struct context *from, void *ended, const struct context *to,
                            void *message);

/* The first thing that a new context does. */
void kymo_enter_context(void);

HOT void *switch_context(struct context *from, const struct context *to, void *message)
{
    if (unlikely(kymo_is_sanitized))
        return kymo_switch_sanitized(from, NULL, to, message);
    return kymo_switch_stacks(&from->stack_pointer, to->stack_pointer, message);
}

/*
 * This never returns, but is not marked so: the compiler would then call it, where it should jump.
 */
HOT void leave_context(void *tsan_fiber, struct context *to, void *message)
{
    /*
     * The old stack pointer is not needed, so it goes in the target's field, which is unused while
     * the target runs.
     */
    if (unlikely(kymo_is_sanitized))
        kymo_switch_sanitized(NULL, tsan_fiber, to, message);
    else
        kymo_switch_stacks(&to->stack_pointer, to->stack_pointer, message);
}

#endif
