/* The hooks that know an executor only by an id. The table of tasks maps the ids too. */
#include "core/catalog.h"
#include "core/tasks.h"

#include <kymo/hooks.h>

#if KYMO_WITH_HOOK_SYMBOLS

#define PREFIX "executor 0x"

static kymo_executor *open_by_id(uintptr_t id, const char *name)
{
    char numbered[sizeof PREFIX + 2 * sizeof id];
    char *start = numbered + sizeof numbered - 1;

    *start = '\0';
    for (uintptr_t rest = id; rest != 0 || *start == '\0'; rest /= 16)
        *--start = "0123456789abcdef"[rest % 16];
    start -= sizeof PREFIX - 1;
    __builtin_memcpy(start, PREFIX, sizeof PREFIX - 1);

    kymo_executor *executor = kymo_executor_open(name != NULL ? name : start);

    /* The index is stored plus one, since node 0 would remove the entry. */
    if (executor != NULL)
        kymo_assign_task(KYMO_SET_OF_EXECUTOR_IDS, id, kymo_handle_index(executor) + 1);
    return executor;
}

kymo_executor *kymo_hook_executor(uintptr_t executor_id, const char *name)
{
    const struct kymo_recorder *recorder = kymo_open_registry();

    if (recorder == NULL)
        return NULL;

    struct kymo_found_task found = kymo_find_task(recorder, KYMO_SET_OF_EXECUTOR_IDS, executor_id);

    if (found.slot != NULL)
        return kymo_handle(0, found.node - 1);
    /* The table had no slot for this id. Without this, each hook would open a new executor. */
    if (found.node == KYMO_NODE_OTHER && recorder->registered.shared_executor != 0)
        return kymo_handle(0, KYMO_FIRST_SHARED_EXECUTOR);
    return open_by_id(executor_id, name);
}

static kymo_executor *executor_of(uintptr_t id)
{
    return kymo_running() != NULL ? kymo_hook_executor(id, NULL) : NULL;
}

void kymo_hook_pass(uintptr_t executor_id)
{
    kymo_on_pass(executor_of(executor_id));
}

void kymo_hook_run_begin(uintptr_t executor_id, uintptr_t task)
{
    kymo_on_run_begin(executor_of(executor_id), task);
}

void kymo_hook_run_end(uintptr_t executor_id, uintptr_t task)
{
    kymo_on_run_end(executor_of(executor_id), task);
}

void kymo_hook_idle(uintptr_t executor_id)
{
    kymo_on_idle(executor_of(executor_id));
}

/* These two need only the set. Other threads call them, so they must not open an executor. */

void kymo_hook_wake(uintptr_t executor_id, uintptr_t task)
{
    (void)executor_id;
    kymo_on_wake(kymo_handle(0, 0), task);
}

void kymo_hook_task_end(uintptr_t executor_id, uintptr_t task)
{
    (void)executor_id;
    kymo_on_task_delete(task);
}

#endif
