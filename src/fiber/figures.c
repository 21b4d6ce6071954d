#include "fiber/figures.h"

#include "fiber/group.h"

#include <pthread.h>
#include <unistd.h>

static struct kymo_fiber_figures unpublished;
static struct kymo_fiber_figures *shared = &unpublished;

/* The process that last started each group, so that a child leaves out those of its parent. */
static pid_t starters[KYMO_GROUPS];

/* Keeps two calls of kymo_start from publishing at the same time. */
static pthread_mutex_t sharing = PTHREAD_MUTEX_INITIALIZER;

struct kymo_fiber_figures *kymo_shared_figures(void)
{
    /* Partner: share_in. */
    return __atomic_load_n(&shared, __ATOMIC_SEQ_CST);
}

void kymo_publish_gauges(struct group *group)
{
    uint32_t version = group->gauges.version + 2;
    struct kymo_group_gauges *copy = &group->shared->copies[version / 2 % 2];

    /* Partner of both stores of the version: the readers of a region. */
    kymo_store(&copy->version, version - 1);
    kymo_fence_release();
    kymo_copy_shared(copy, &group->gauges, offsetof(struct kymo_group_gauges, version));
    kymo_store_release(&copy->version, version);
    group->gauges.version = version;
    group->shared_gauges = copy;
}

void kymo_share_group(struct group *group)
{
    group->shared = &kymo_shared_figures()->groups[group->id];
    kymo_publish_gauges(group);
    kymo_publish_gauges(group);
    for (unsigned word = 0; word < KYMO_GROUP_WORDS; word++) {
        if (word != KYMO_GROUP_THREAD_STATE)
            set_word(group, word, group->words[word]);
    }
    /* Partner: the readers of a region, for whom the group exists from here on. */
    kymo_fence_release();
    set_word(group, KYMO_GROUP_THREAD_STATE, group->words[KYMO_GROUP_THREAD_STATE]);
}

static void share_in(struct kymo_fiber_figures *figures)
{
    pid_t process = getpid();

    if (kymo_is_forked_child)
        return;
    pthread_mutex_lock(&sharing);
    __atomic_store_n(&shared, figures, __ATOMIC_SEQ_CST);
    for (unsigned id = 0; id < KYMO_GROUPS; id++) {
        struct group *group = kymo_find_group(id);

        if (group != NULL && kymo_load(&starters[id]) == process) {
            spin_lock(&group->lock);
            kymo_share_group(group);
            spin_unlock(&group->lock);
        }
    }
    kymo_share_pool();
    pthread_mutex_unlock(&sharing);
}

void kymo_share_figures(unsigned id)
{
    /* Partner: share_in, by way of the fence in kymo_call_fiber_publisher. */
    kymo_store(&starters[id], getpid());
    kymo_publish_fibers_(share_in);
}

/* It takes no lock, since the caller may hold any. */
static void share_fatal(struct kymo_fiber_figures *figures)
{
    kymo_store(&figures->last_fatal, kymo_last_fatal());
}

void kymo_publish_fatal(void)
{
    kymo_publish_fibers_(share_fatal);
}
