/* Which descriptors are sockets. */
#ifndef KYMO_AGENT_DESCRIPTORS_H
#define KYMO_AGENT_DESCRIPTORS_H

#include <stdbool.h>

/* It asks the kernel at most once in a descriptor's life, and keeps errno. Safe anywhere. */
bool is_socket(int descriptor);

#endif
