/*
 * Accounting for a libuv loop. Link with `pkg-config --cflags --libs kymo-uv`.
 *
 * Everything here is safe in any thread, but not in a signal handler or an interrupt. It leaves
 * errno as it would be without kymo.
 */
#ifndef KYMO_UV_H
#define KYMO_UV_H

/* <uv.h> needs POSIX, which -std=c11 hides. This works only ahead of every system header. */
#if defined __STRICT_ANSI__ && !defined _POSIX_C_SOURCE && !defined _XOPEN_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif

#include <kymo/account.h>

#include <uv.h>

/*
 * Calls uv_run(loop, mode), and returns what it returns. `executor` is idle while the loop waits,
 * and after the call. The rest is billed to the named callback in progress, or to "(unnamed)". With
 * a NULL executor it is just uv_run. If it cannot see libuv's waits, it says so once on standard
 * error and bills only named callbacks.
 */
KYMO_API int kymo_uv_run(kymo_executor *executor, uv_loop_t *loop, uv_run_mode mode);

/*
 * Bills the time between the two calls to `node`, which is of the executor's set, or NULL. Pairs
 * may nest, and the outermost wins. They do nothing unless this thread is in kymo_uv_run.
 */
KYMO_API void kymo_uv_enter(kymo_node *node);
KYMO_API void kymo_uv_leave(void);

/* The same for the rest of the block, however it is left, by a name in the default set. */
#if KYMO_WITH_ACCOUNTING
#define KYMO_UV_SCOPE(name)                                                                        \
    __attribute__((cleanup(kymo_uv_scope_end_), unused)) const char KYMO_UV_GUARD_(__COUNTER__) =  \
        (kymo_uv_enter(kymo_node_open(name)), '\0')
#else
#define KYMO_UV_SCOPE(name) ((void)(name))
#endif

/* The rest serves that macro only. */
#define KYMO_UV_GUARD_(number) KYMO_UV_JOIN_(kymo_uv_scope_, number)
#define KYMO_UV_JOIN_(left, right) left##right

KYMO_INLINE void kymo_uv_scope_end_(const char *guard)
{
    (void)guard;
    kymo_uv_leave();
}

#endif
