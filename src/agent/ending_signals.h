/*
 * What follows SIGTERM, SIGINT or SIGQUIT is shutdown. To see them arrive, the agent stands in for
 * a handler that the program gives them, and hides that from the program.
 */
#ifndef KYMO_AGENT_ENDING_SIGNALS_H
#define KYMO_AGENT_ENDING_SIGNALS_H

#include <signal.h>

struct kymo_handler_change {
    /* What to give the kernel in place of the program's handler. */
    sighandler_t installed;
    /* The program's handler before the change. */
    sighandler_t before;
};

/* `handler` is SIG_DFL for a call that only asks. */
struct kymo_handler_change kymo_wrap_handler(int number, sighandler_t handler);

/* What to show the program for the handler that the kernel had. */
sighandler_t kymo_unwrap_handler(struct kymo_handler_change change, sighandler_t old);

#endif
