#include "agent/loops.h"

#include "agent/executor_pool.h"
#include "agent/forks.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>

/* Before glibc 2.34 these are libpthread's, and the agent does not start without that. */
#pragma weak pthread_key_create
#pragma weak pthread_setspecific

PER_THREAD struct kymo_idle_thread kymo_own_thread;
struct kymo_idle_process kymo_own_process;

static PER_THREAD struct kymo_executor_pool *executors;

/* Set during a change, so that a signal handler that waits leaves the model alone. */
static PER_THREAD bool is_changing;

static bool is_following;
static bool has_fed_model;
static pthread_key_t thread_end;

bool kymo_lend_executor(struct kymo_idle_thread *thread, bool is_needed, bool is_first_try,
                        kymo_executor **executor)
{
    kymo_register_agent_thread();
    /* Only the first try waits for the lock, so one that is never given back costs little. */
    if (!kymo_try_lock_names(is_first_try))
        return false;
    if (executors == NULL) {
        executors = kymo_acquire_executor_pool(thread->is_main, is_needed);
        thread->node = kymo_executor_pool_node(executors);
    }
    *executor = kymo_borrow_executor(executors);
    kymo_unlock_names();
    pthread_setspecific(thread_end, thread);
    return true;
}

void kymo_take_executor_back(kymo_executor *executor)
{
    kymo_return_executor(executors, executor);
}

/* False if the model must be left alone. Otherwise call end_change. */
static bool begin_change(int *saved_errno)
{
    struct kymo_idle_thread *thread = &kymo_own_thread;

    if (!kymo_load_acquire(&is_following) || is_changing || kymo_is_vfork_child ||
        !kymo_can_record())
        return false;
    *saved_errno = errno;
    is_changing = true;
    kymo_order_for_handlers();
    if (thread->process == NULL) {
        kymo_store(&has_fed_model, true);
        thread->process = &kymo_own_process;
        thread->id = kymo_thread_id();
        thread->is_main = kymo_is_main_thread();
        /* A thread's own variables are just above its stack. */
        thread->stack_top = (uintptr_t)thread;
    }
    thread->name = kymo_own_name_hash();
    return true;
}

static void end_change(int saved_errno)
{
    kymo_order_for_handlers();
    is_changing = false;
    errno = saved_errno;
}

struct kymo_loop *kymo_before_wait_slow(const struct kymo_wait *wait)
{
    int saved_errno;

    if (!begin_change(&saved_errno))
        return NULL;
    kymo_own_thread.steady = NULL;
    kymo_register_agent_thread();

    struct kymo_loop *loop = kymo_idle_before_wait(&kymo_own_thread, wait);

    end_change(saved_errno);
    return loop;
}

void kymo_after_wait_slow(struct kymo_loop *loop, long found)
{
    int saved_errno;

    if (!begin_change(&saved_errno))
        return;
    kymo_idle_after_wait(&kymo_own_thread, loop, found);
    end_change(saved_errno);
}

bool kymo_before_pause(const struct kymo_wait *wait)
{
    int saved_errno;

    if (!begin_change(&saved_errno))
        return false;

    bool is_followed = kymo_idle_before_pause(&kymo_own_thread, wait);

    end_change(saved_errno);
    return is_followed;
}

void kymo_after_pause(const struct kymo_wait *wait)
{
    int saved_errno;

    if (!begin_change(&saved_errno))
        return;
    kymo_idle_after_pause(&kymo_own_thread, wait);
    end_change(saved_errno);
}

void kymo_tell_of(void (*event)(struct kymo_idle_thread *thread))
{
    int saved_errno;

    if (kymo_own_thread.billed == NULL || !begin_change(&saved_errno))
        return;
    event(&kymo_own_thread);
    end_change(saved_errno);
}

void kymo_after_epoll_create(int descriptor)
{
    int saved_errno;

    if (descriptor < 0 || !begin_change(&saved_errno))
        return;
    kymo_idle_open_epoll(&kymo_own_thread, descriptor);
    end_change(saved_errno);
}

void kymo_before_close(int descriptor)
{
    int saved_errno;

    if (!kymo_idle_waits_for(&kymo_own_thread, descriptor) || !begin_change(&saved_errno))
        return;
    kymo_idle_close(&kymo_own_thread, descriptor);
    end_change(saved_errno);
}

void kymo_end_loops(enum kymo_thread_end how)
{
    int saved_errno;

    if (kymo_own_thread.count == 0 || !begin_change(&saved_errno))
        return;
    kymo_idle_end_thread(&kymo_own_thread, how);
    kymo_own_thread.steady = NULL;
    errno = saved_errno;
}

static void end_thread(void *unused)
{
    (void)unused;
    kymo_end_loops(KYMO_LEFT_THREAD);
    is_changing = true;
    kymo_own_thread.steady = NULL;
    kymo_release_executor_pool(executors);
    executors = NULL;
}

void kymo_forget_loops(void)
{
    kymo_own_thread = (struct kymo_idle_thread){0};
    executors = NULL;
    is_changing = false;
    /* Writing to these pages would cost every fork of a shell a copy of them. */
    if (has_fed_model)
        memset(&kymo_own_process, 0, sizeof kymo_own_process);
    kymo_reset_executor_pools();
}

bool kymo_follow_loops(void)
{
    /* Partner: begin_change. */
    kymo_store_release(&is_following, pthread_key_create(&thread_end, end_thread) == 0);
    return is_following;
}
