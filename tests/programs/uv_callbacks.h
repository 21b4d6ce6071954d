#ifndef KYMO_TESTS_UV_CALLBACKS_H
#define KYMO_TESTS_UV_CALLBACKS_H

#include <uv.h>

/* Has the loop make `call` once from a callback of that kind, and then close every handle. */
void arrange_callback(uv_loop_t *on, const char *kind, void (*call)(void));

void close_all_handles(uv_loop_t *of);

#endif
