/*
 * kymo: a flight recorder and task profiler.
 *
 * Calls that can fail return 0 or a negative errno value, or NULL for a handle. No call changes
 * errno, apart from kymo_start. "Safe anywhere" means in any thread, signal handler or interrupt.
 * What is opened is kymo's, and is never closed. docs/api.md has all of the API on one page.
 */
#ifndef KYMO_KYMO_H
#define KYMO_KYMO_H

#include <kymo/account.h>
#include <kymo/dump.h>
#include <kymo/fetch.h>
#include <kymo/figures.h>
#include <kymo/preemptive.h>
#include <kymo/record.h>
#include <kymo/server.h>
#include <kymo/version.h>

/* Zero in any field but `size` means the default. */
struct kymo_config {
    /* sizeof(struct kymo_config) */
    size_t size;
    /*
     * Items in each ring, 64 to 2^26, rounded up to a power of two. An item takes 12 bytes.
     * Default: KYMO_RING_ITEMS in the environment, or else the most that keeps all within 16 MiB.
     */
    size_t ring_items;
    /* Up to 4,096. Default 256. */
    size_t max_executors;
    /* Up to 65,000. Default 1,024. */
    size_t max_nodes;
    /* Tasks adopted and not yet ended, up to 2^26. Default 32,768. */
    size_t max_tasks;
    /*
     * Either of these installs a handler for SIGSEGV, SIGBUS, SIGFPE, SIGILL and SIGABRT, which
     * hands on to the handler before. The first is KYMO_DUMP_BASE64 or KYMO_DUMP_ZLIB, for a dump
     * on standard error; the second is where to save as kymo_save does, and is copied. Defaults:
     * KYMO_CRASH_DUMP and KYMO_CRASH_FILE in the environment.
     */
    size_t crash_dump;
    const char *crash_file;
};

/*
 * Starts a new, empty recording. `config` is copied, and may be NULL. Starts no thread and installs
 * no signal handler unless asked to. Errors: -EINVAL for a bad setting, which it names on standard
 * error; -EALREADY; -ENOMEM; with KYMO_LISTEN, those of kymo_server_start, after which nothing is
 * recorded. Safe in any thread, but not in a signal handler or an interrupt.
 */
KYMO_API int kymo_start(const struct kymo_config *config);

/*
 * Discards the recording and frees its rings, so save first. Handles, names and adoptions stay
 * valid for the next start. Does nothing when not recording. Safe anywhere, also while other
 * threads record.
 */
KYMO_API void kymo_stop(void);

/*
 * Writes the rings, names and totals to `path`, while recording goes on. The file appears whole or
 * not at all; a pipe or a device is written directly. Errors: -EINVAL for NULL or ""; -ENODATA when
 * not recording; -EEXIST for a file that is neither empty nor a recording; -ENOMEM; those of open,
 * write and rename. Safe anywhere. For Linux.
 */
KYMO_API int kymo_save(const char *path);

/*
 * kymo_save, unless this process let such a call through less than `interval_ns` ago: then it only
 * reads the clock and returns -EAGAIN. A call that failed counts too. A forked child starts afresh.
 * Safe anywhere. For Linux.
 */
KYMO_API int kymo_save_throttled(const char *path, uint64_t interval_ns);

#endif
