/*
 * What follows SIGTERM, SIGINT or SIGQUIT is shutdown. To see them arrive, the agent stands in for
 * a handler that the program gives them, and hides that from the program.
 */
#ifndef KYMO_AGENT_ENDING_SIGNALS_H
#define KYMO_AGENT_ENDING_SIGNALS_H

#include <signal.h>

/* What to give the kernel for the program's handler, and what to show for one that it had. */
sighandler_t kymo_wrap_handler(int number, sighandler_t handler);
sighandler_t kymo_unwrap_handler(sighandler_t handler);

#endif
