/* Which descriptors are sockets. */
#ifndef KYMO_AGENT_DESCRIPTORS_H
#define KYMO_AGENT_DESCRIPTORS_H

#include <stdbool.h>

/* As far as the program's own calls have shown. Safe anywhere. */
bool is_socket(int descriptor);

#endif
