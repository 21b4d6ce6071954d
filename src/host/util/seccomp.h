/* Finding out what a seccomp filter around kymo itself, such as a service's, would kill it for. */
#ifndef KYMO_HOST_UTIL_SECCOMP_H
#define KYMO_HOST_UTIL_SECCOMP_H

#include <stdbool.h>

/* Under a filter, this runs `attempt` in a child process. False if the filter killed that. */
bool survives_seccomp(void (*attempt)(void));

#endif
