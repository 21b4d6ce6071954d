#include "agent/ending_signals.h"

#include "agent/loops.h"

#define WRAPPERS 8u

typedef void any_handler(int number, siginfo_t *details, void *context);

/*
 * A wrapper stands for one handler for good. So an action means the same however and whenever the
 * program saves and restores it. Further handlers are installed as they are.
 */
static sighandler_t handlers[WRAPPERS];

/* The kernel passes all three arguments, and a handler that takes one ignores the rest. */
#define WRAPPER(index)                                                                             \
    static void wrapper_##index(int number, siginfo_t *details, void *context)                     \
    {                                                                                              \
        if (kymo_is_recording())                                                                   \
            kymo_store(&kymo_own_process.ending_at, kymo_loop_time());                             \
        ((any_handler *)(uintptr_t)kymo_load(&handlers[index]))(number, details, context);         \
    }

WRAPPER(0)
WRAPPER(1)
WRAPPER(2)
WRAPPER(3)
WRAPPER(4)
WRAPPER(5)
WRAPPER(6)
WRAPPER(7)

static any_handler *const wrappers[WRAPPERS] = {wrapper_0, wrapper_1, wrapper_2, wrapper_3,
                                                wrapper_4, wrapper_5, wrapper_6, wrapper_7};

static bool handles_children;

bool kymo_handles_children(void)
{
    return kymo_load(&handles_children);
}

sighandler_t kymo_wrap_handler(int number, sighandler_t handler)
{
    bool is_function =
        handler != SIG_DFL && handler != SIG_IGN && handler != SIG_HOLD && handler != SIG_ERR;

    if (number == SIGCHLD)
        kymo_store(&handles_children, is_function);
    if ((number != SIGTERM && number != SIGINT && number != SIGQUIT) || !is_function)
        return handler;
    for (unsigned i = 0; i < WRAPPERS; i++) {
        sighandler_t found = NULL;

        /* The kernel orders this before any delivery to the wrapper. */
        if (__atomic_compare_exchange_n(&handlers[i], &found, handler, false, __ATOMIC_RELAXED,
                                        __ATOMIC_RELAXED) ||
            found == handler)
            return (sighandler_t)(uintptr_t)wrappers[i];
    }
    return handler;
}

sighandler_t kymo_unwrap_handler(sighandler_t handler)
{
    for (unsigned i = 0; i < WRAPPERS; i++) {
        if ((uintptr_t)handler == (uintptr_t)wrappers[i])
            return kymo_load(&handlers[i]);
    }
    return handler;
}
