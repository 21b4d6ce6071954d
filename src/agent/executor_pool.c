#include "agent/executor_pool.h"

#include "agent/loops.h"
#include "format/decimal.h"

#include <string.h>

struct kymo_executor_pool {
    char name[KYMO_TASK_NAME_SIZE];
    /* The pool's number among those of its name, from 1. It is 0 for the main thread's. */
    uint32_t number;
    bool is_taken;
    kymo_node *node;
    kymo_executor *executors[KYMO_LOOPS_MAX];
    bool is_lent[KYMO_LOOPS_MAX];
};

static struct kymo_executor_pool pools[KYMO_AGENT_EXECUTORS];
static uint32_t pool_count;
static uint32_t executor_count;

static struct kymo_executor_pool *find_pool(const char *name, bool is_main_thread, bool is_needed)
{
    uint32_t number = !is_main_thread;

    for (struct kymo_executor_pool *pool = pools; pool < pools + pool_count; pool++) {
        if (strcmp(pool->name, name) != 0 || (pool->number == 0) != is_main_thread)
            continue;
        /* Partner: kymo_release_executor_pool. */
        if (!kymo_load_acquire(&pool->is_taken))
            return pool;
        number++;
    }
    if (pool_count >= (is_needed ? KYMO_AGENT_EXECUTORS : KYMO_AGENT_EXECUTORS / 2))
        return NULL;

    struct kymo_executor_pool *pool = &pools[pool_count++];

    memcpy(pool->name, name, sizeof pool->name);
    pool->number = number;
    return pool;
}

void kymo_follow_task_name(void)
{
    static PER_THREAD char logged[KYMO_TASK_NAME_SIZE];

    if (memcmp(logged, kymo_task_name(), sizeof logged) == 0)
        return;
    memcpy(logged, kymo_task_name(), sizeof logged);
    kymo_name_thread(logged);
}

struct kymo_executor_pool *kymo_acquire_executor_pool(bool is_main_thread, bool is_needed)
{
    char name[KYMO_TASK_NAME_SIZE] = "loop";

    if (kymo_task_name()[0] != '\0')
        memcpy(name, kymo_task_name(), sizeof name);
    kymo_follow_task_name();

    struct kymo_executor_pool *pool = find_pool(name, is_main_thread, is_needed);

    if (pool != NULL)
        pool->is_taken = true;
    if (pool == NULL && is_needed)
        kymo_count_missing_executor();
    if (pool != NULL && pool->node == NULL) {
        pool->node = kymo_node_open(name);
        kymo_node_adopt(pool->node, (uintptr_t)pool->node);
    }
    return pool;
}

void kymo_release_executor_pool(struct kymo_executor_pool *pool)
{
    if (pool != NULL)
        kymo_store_release(&pool->is_taken, false);
}

kymo_node *kymo_executor_pool_node(const struct kymo_executor_pool *pool)
{
    return pool != NULL ? pool->node : NULL;
}

static kymo_executor *open_executor(const struct kymo_executor_pool *pool)
{
    char name[KYMO_TASK_NAME_SIZE + KYMO_DECIMAL_SIZE];
    size_t length = strlen(pool->name);

    if (executor_count == KYMO_AGENT_EXECUTORS) {
        kymo_count_missing_executor();
        return NULL;
    }
    executor_count++;
    memcpy(name, pool->name, sizeof pool->name);
    if (pool->number != 0) {
        name[length] = ' ';
        kymo_put_decimal(name + length + 1, pool->number);
    }
    return kymo_executor_open(name);
}

kymo_executor *kymo_borrow_executor(struct kymo_executor_pool *pool)
{
    for (unsigned i = 0; pool != NULL && i < KYMO_LOOPS_MAX; i++) {
        if (pool->is_lent[i])
            continue;
        if (pool->executors[i] == NULL)
            pool->executors[i] = open_executor(pool);
        pool->is_lent[i] = pool->executors[i] != NULL;
        return pool->executors[i];
    }
    return NULL;
}

void kymo_return_executor(struct kymo_executor_pool *pool, kymo_executor *executor)
{
    for (unsigned i = 0; pool != NULL && i < KYMO_LOOPS_MAX; i++)
        pool->is_lent[i] &= pool->executors[i] != executor;
}

void kymo_reset_executor_pools(void)
{
    for (struct kymo_executor_pool *pool = pools; pool < pools + pool_count; pool++) {
        pool->is_taken = false;
        memset(pool->is_lent, 0, sizeof pool->is_lent);
    }
}
