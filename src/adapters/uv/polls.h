/*
 * Seeing libuv's polls. It has no hook between its wait and its I/O callbacks, so this library
 * defines epoll_wait and epoll_pwait, and passes each call on.
 */
#ifndef KYMO_ADAPTERS_UV_POLLS_H
#define KYMO_ADAPTERS_UV_POLLS_H

#include <stdbool.h>
#include <stdint.h>

/* Called before every poll in the process. If it returns true, kymo_uv_poll_ends follows. */
bool kymo_uv_poll_begins(int descriptor, uintptr_t events, int timeout);
void kymo_uv_poll_ends(void);

/* Finds the definitions to pass calls on to. Until then, they go straight to the kernel. */
void kymo_uv_find_polls(void);

#endif
