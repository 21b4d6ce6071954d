#include "agent/ending_signals.h"

#include "agent/forks.h"
#include "agent/loops.h"

typedef void any_handler(int number, siginfo_t *details, void *context);

static sighandler_t handlers[SIGTERM + 1];

/* The kernel passes all three arguments, and a handler that takes one ignores the rest. */
static void on_ending_signal(int number, siginfo_t *details, void *context)
{
    if (kymo_is_recording())
        kymo_store(&kymo_own_process.ending_at, kymo_loop_time());
    /* Partner: kymo_wrap_handler. */
    ((any_handler *)(uintptr_t)kymo_load_acquire(&handlers[number]))(number, details, context);
}

struct kymo_handler_change kymo_wrap_handler(int number, sighandler_t handler)
{
    if (number != SIGTERM && number != SIGINT && number != SIGQUIT)
        return (struct kymo_handler_change){handler, NULL};

    struct kymo_handler_change change = {handler, kymo_load(&handlers[number])};

    /* A vfork's child has handlers of its own, but its parent's memory. */
    if (handler == SIG_DFL || handler == SIG_IGN || handler == SIG_HOLD || handler == SIG_ERR ||
        (uintptr_t)handler == (uintptr_t)on_ending_signal || kymo_is_vfork_child)
        return change;
    kymo_store_release(&handlers[number], handler);
    change.installed = (sighandler_t)(uintptr_t)on_ending_signal;
    return change;
}

sighandler_t kymo_unwrap_handler(struct kymo_handler_change change, sighandler_t old)
{
    return (uintptr_t)old == (uintptr_t)on_ending_signal ? change.before : old;
}
