#include "agent/fatal_signals.h"

#include "agent/next.h"

#include <signal.h>
#include <stdbool.h>
#include <stddef.h>

static struct fatal_signal {
    int number;
    bool has_stand_in;
    struct sigaction stand_in;
    /* As the program last set it, where that was the default. */
    struct sigaction own;
} signals[] = {{.number = SIGSEGV},
               {.number = SIGBUS},
               {.number = SIGFPE},
               {.number = SIGILL},
               {.number = SIGABRT}};

#define SIGNALS_END (signals + sizeof signals / sizeof signals[0])

KYMO_DEFINE_NEXT(sigaction)
KYMO_DEFINE_NEXT(signal)

/* The linker sends the recorder's own calls here. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier,cert-dcl*) */
int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old);

int __wrap_sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    return next_sigaction()(number, action, old);
}

void kymo_note_signal_actions(void)
{
    for (struct fatal_signal *fatal = signals; fatal < SIGNALS_END; fatal++)
        next_sigaction()(fatal->number, NULL, &fatal->own);
}

void kymo_stand_in_for_defaults(void)
{
    for (struct fatal_signal *fatal = signals; fatal < SIGNALS_END; fatal++) {
        /* A handler that came first keeps its place, and SIG_IGN must outlast an exec. */
        bool is_default = fatal->own.sa_handler == SIG_DFL;

        next_sigaction()(fatal->number, is_default ? NULL : &fatal->own, &fatal->stand_in);
        fatal->has_stand_in = is_default && fatal->stand_in.sa_handler != SIG_DFL;
    }
}

static struct fatal_signal *with_stand_in(int number)
{
    for (struct fatal_signal *fatal = signals; fatal < SIGNALS_END; fatal++) {
        if (fatal->number == number && fatal->has_stand_in)
            return fatal;
    }
    return NULL;
}

KYMO_INTERPOSER int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    struct fatal_signal *fatal = with_stand_in(sig);

    if (fatal == NULL)
        return next_sigaction()(sig, act, oact);

    bool sets_default = act != NULL && act->sa_handler == SIG_DFL;
    const struct sigaction before = fatal->own;

    if (sets_default)
        fatal->own = *act;

    int result = next_sigaction()(sig, sets_default ? &fatal->stand_in : act, oact);

    if (result == 0 && oact != NULL && oact->sa_handler == fatal->stand_in.sa_handler)
        *oact = before;
    return result;
}

KYMO_INTERPOSER sighandler_t signal(int sig, sighandler_t handler)
{
    const struct fatal_signal *fatal = with_stand_in(sig);
    sighandler_t old = next_signal()(sig, handler);

    if (fatal == NULL)
        return old;
    if (handler == SIG_DFL)
        next_sigaction()(sig, &fatal->stand_in, NULL);
    return old == fatal->stand_in.sa_handler ? SIG_DFL : old;
}
