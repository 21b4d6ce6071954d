/*
 * The roles of the program's sockets, as learnt from its own calls. The agent may not ask the
 * kernel.
 */
#ifndef KYMO_AGENT_CONNECTIONS_H
#define KYMO_AGENT_CONNECTIONS_H

#include "idle/port.h"

/* It takes any number, and is safe anywhere. So is kymo_role_of. */
void kymo_set_role(int descriptor, enum kymo_socket_role role);

#endif
