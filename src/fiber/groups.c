/* Starting and stopping groups. */
#include "fiber/figures.h"
#include "fiber/leak_checker.h"
#include "fiber/overflow.h"
#include "fiber/poller.h"
#include "fiber/scheduler.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

_Thread_local struct group *kymo_own_group;

/* Guards starting and stopping groups. Take it before any group's lock. */
static pthread_mutex_t groups_lock = PTHREAD_MUTEX_INITIALIZER;

static struct group *groups[KYMO_GROUPS];
static bool has_thread[KYMO_GROUPS];

struct group *kymo_find_group(unsigned id)
{
    /* Partner: make_group. */
    return __atomic_load_n(&groups[id], __ATOMIC_SEQ_CST);
}

static void set_thread_state(struct group *group, enum kymo_thread_state state)
{
    spin_lock(&group->lock);
    set_word(group, KYMO_GROUP_THREAD_STATE, state + 1);
    group->is_stopping = false;
    spin_unlock(&group->lock);
}

static struct group *make_group(unsigned id)
{
    struct group *group = aligned_alloc(128, (sizeof *group + 127) & ~(size_t)127);
    char name[16];

    if (group == NULL)
        return NULL;
    snprintf(name, sizeof name, "group %u", id);
    *group = (struct group){.id = id,
                            .executor = id < KYMO_FIRST_DEDICATED_GROUP
                                            ? kymo_executor_open(name)
                                            : kymo_set_executor_open(KYMO_BLOCKING_SET, name)};
    /* The group is listed before it asks where its figures go, so a kymo_start cannot miss it. */
    spin_lock(&group->lock);
    __atomic_store_n(&groups[id], group, __ATOMIC_SEQ_CST);
    group->words[KYMO_GROUP_THREAD_STATE] = KYMO_THREAD_STARTING + 1;
    kymo_share_group(group);
    spin_unlock(&group->lock);
    return group;
}

static int start_thread(struct group *group)
{
    int result = kymo_open_poller(group);

    if (result == 0 && (result = -pthread_create(&group->thread, NULL, kymo_run_loop, group)) != 0)
        kymo_close_poller(group);
    return result;
}

static void notice_fork(void)
{
    /* If the lock is held, its holder was starting or stopping a group, and stays in the parent. */
    if (pthread_mutex_trylock(&groups_lock) == 0)
        pthread_mutex_unlock(&groups_lock);
    else
        kymo_is_forked_child = true;
    for (unsigned id = 0; id < KYMO_GROUPS; id++)
        kymo_is_forked_child |= has_thread[id];
    kymo_own_group = NULL;
}

static void prepare_runtime(void)
{
    pthread_atfork(NULL, NULL, notice_fork);
    kymo_find_sanitizers();
    kymo_prepare_leak_checker();
    kymo_watch_overflows();
}

static int start_group(unsigned id)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    pthread_once(&once, prepare_runtime);

    struct group *group = groups[id] != NULL ? groups[id] : make_group(id);

    if (group == NULL)
        return -ENOMEM;
    set_thread_state(group, KYMO_THREAD_STARTING);
    kymo_share_figures(id);

    int result = start_thread(group);

    if (result != 0)
        set_thread_state(group, KYMO_THREAD_FAILED);
    /* Partner: kymo_open_group. */
    kymo_store_release(&has_thread[id], result == 0);
    return result;
}

int kymo_open_group(unsigned id, struct group **group)
{
    int result = 0;

    if (!kymo_load_acquire(&has_thread[id])) {
        pthread_mutex_lock(&groups_lock);
        result = has_thread[id] ? 0 : start_group(id);
        pthread_mutex_unlock(&groups_lock);
    }
    *group = kymo_find_group(id);
    return result;
}

void kymo_stop_groups(void)
{
    pthread_mutex_lock(&groups_lock);
    for (unsigned id = 0; id < KYMO_GROUPS; id++) {
        struct group *group = groups[id];

        if (!has_thread[id])
            continue;
        spin_lock(&group->lock);
        group->is_stopping = true;
        unlock_and_notify(group);
        pthread_join(group->thread, NULL);
        kymo_close_poller(group);
        set_thread_state(group, KYMO_THREAD_STOPPED);
        kymo_store(&has_thread[id], false);
    }
    pthread_mutex_unlock(&groups_lock);
}

int kymo_start_helper_thread(pthread_t *thread, void *(*body)(void *))
{
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int result = -pthread_create(thread, NULL, body, NULL);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result;
}
