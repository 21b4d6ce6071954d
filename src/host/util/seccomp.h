/* Tests whether a seccomp filter that kymo inherited would kill it for a system call. */
#ifndef KYMO_HOST_UTIL_SECCOMP_H
#define KYMO_HOST_UTIL_SECCOMP_H

#include <stdbool.h>

/* Under a filter, this runs `attempt` in a child process. False if the filter killed that. */
bool survives_seccomp(void (*attempt)(void));

#endif
