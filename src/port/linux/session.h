/* Starting the copy of the recorder that is inside kymo run's agent. */
#ifndef KYMO_PORT_SESSION_H
#define KYMO_PORT_SESSION_H

#include <kymo/kymo.h>

#include <stdbool.h>

/* Set by the next. The region then goes only to the command, and so does a crash. */
extern __attribute__((visibility("hidden"))) bool kymo_is_agent;

/* kymo_start, deaf to the environment, whose settings are for the program's own recorder. */
int kymo_start_for_agent(const struct kymo_config *settings);

#endif
