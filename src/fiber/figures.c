#include "fiber/figures.h"

#include "fiber/group.h"

#include <pthread.h>

static struct kymo_fiber_figures unread;
static struct kymo_fiber_figures *shared = &unread;

/* Two starts in a row must not cross. */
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
    for (unsigned word = 0; word < KYMO_GROUP_WORDS; word++)
        set_word(group, word, group->words[word]);
}

static void share_in(struct kymo_fiber_figures *figures)
{
    if (kymo_is_forked_child)
        return;
    pthread_mutex_lock(&sharing);
    __atomic_store_n(&shared, figures, __ATOMIC_SEQ_CST);
    for (unsigned id = 0; id < KYMO_GROUPS; id++) {
        struct group *group = kymo_find_group(id);

        if (group != NULL) {
            spin_lock(&group->lock);
            kymo_share_group(group);
            spin_unlock(&group->lock);
        }
    }
    kymo_share_pool();
    pthread_mutex_unlock(&sharing);
}

void kymo_share_figures(void)
{
    kymo_publish_fibers_(share_in);
}

void kymo_publish_fatal(enum kymo_fatal_context context)
{
    /* A child's first hook gives it a region of its own, at the same address. */
    kymo_record(KYMO_EVENT_THREAD_TERMINATE, (uintptr_t)kymo_current_task_instance());
    kymo_store(&kymo_shared_figures()->last_fatal, context);
}
