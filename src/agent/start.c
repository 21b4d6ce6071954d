/*
 * Starting the agent in a new program, and what it does for the libraries of --events.
 *
 * - The agent starts no thread and keeps no descriptor. Once it has started, it makes no system
 *   call of its own in any thread or forked child, so a seccomp filter has nothing to kill for.
 *   After an exec under such a filter, it starts with only the kinds of call that the loader has
 *   just made.
 * - A liburing that a plugin has brought stays loaded after the plugin's dlclose.
 */
#include "agent/executor_pool.h"
#include "agent/fatal_signals.h"
#include "agent/forks.h"
#include "agent/loops.h"
#include "agent/support.h"

#include <errno.h>

#define NODES 512u

/* The constructor of a library of --events may come first, and then it calls this. */
__attribute__((constructor)) static void start_agent(void)
{
    static bool has_run;
    int saved_errno = errno;

    if (has_run)
        return;
    has_run = true;
    if (kymo_start_for_agent(&(struct kymo_config){
            .max_executors = KYMO_AGENT_EXECUTORS, .max_nodes = NODES, .max_tasks = NODES})) {
        if (!kymo_follow_forks() || !kymo_follow_loops())
            kymo_stop_recording();
        else if (kymo_may_call_kernel())
            kymo_install_crash_handlers();
    }
    errno = saved_errno;
}

void kymo_agent_record(const struct kymo_item *items, size_t count)
{
    if (!kymo_is_recording())
        return;
    kymo_follow_task_name();
    kymo_record_n(items, count);
}

bool kymo_agent_may_call_kernel(void)
{
    start_agent();
    return kymo_may_call_kernel();
}

void kymo_agent_share(enum kymo_event_class event_class)
{
    start_agent();
    kymo_share_sums(event_class);
}

void *kymo_agent_sums(enum kymo_event_class event_class)
{
    return kymo_sums_of(event_class);
}

uint32_t kymo_agent_thread_id(void)
{
    return kymo_thread_id();
}

const char *kymo_agent_thread_name(void)
{
    return kymo_task_name();
}
