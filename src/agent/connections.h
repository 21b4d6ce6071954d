/*
 * The roles of the program's sockets, as learnt from its own calls. The agent may not ask the
 * kernel.
 */
#ifndef KYMO_AGENT_CONNECTIONS_H
#define KYMO_AGENT_CONNECTIONS_H

enum kymo_socket_role {
    KYMO_NO_ROLE,
    KYMO_CONNECTION,
    KYMO_LISTENER
};

/* Both take any number, and are safe anywhere. */
enum kymo_socket_role kymo_role_of(int descriptor);
void kymo_set_role(int descriptor, enum kymo_socket_role role);

#endif
