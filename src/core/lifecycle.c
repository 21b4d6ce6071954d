/* A task's life cycle: its events, and the calls that change its node. */
#include "core/catalog.h"
#include "core/classes.h"
#include "core/errors.h"
#include "core/nesting.h"
#include "core/ring.h"
#include "core/task_states.h"
#include "core/tasks.h"
#include "core/threads.h"

void kymo_on_task_create(kymo_node *node, uintptr_t task)
{
    struct kymo_item items[KYMO_BATCH_MAX];
    size_t count = 0;
    const char *name = kymo_node_name(node);
    size_t size = name != NULL ? kymo_text_length(name, KYMO_NAME_MAX) : 0;

    if (node != NULL)
        (void)kymo_node_adopt(node, task);

    struct kymo_recorder *recorder = kymo_running();

    if (recorder == NULL || !kymo_is_on(KYMO_EVENT_THREAD_CREATE))
        return;
    items[count++] = (struct kymo_item){KYMO_EVENT_THREAD_CREATE, task};
    /* As much of the name as one batch holds. */
    for (size_t i = 0; i < size && i < (KYMO_BATCH_MAX - 1) * sizeof(uintptr_t); i++) {
        if (i % sizeof(uintptr_t) == 0)
            items[count++] = (struct kymo_item){KYMO_EVENT_THREAD_NAME, 0};
        items[count - 1].data |= (uintptr_t)(uint8_t)name[i] << (i % sizeof(uintptr_t) * 8);
    }
    kymo_ring_write(recorder, items, count, NULL);
}

void kymo_on_task_start(uintptr_t task)
{
    kymo_record(KYMO_EVENT_THREAD_START, task);
}

void kymo_on_task_restart(uintptr_t task)
{
    kymo_record(KYMO_EVENT_THREAD_RESTART, task);
}

void kymo_on_task_begin(uintptr_t task)
{
    kymo_record(KYMO_EVENT_THREAD_BEGIN, task);
}

void kymo_on_task_exit(uintptr_t task)
{
    kymo_record(KYMO_EVENT_THREAD_EXITTED, task);
}

void kymo_on_task_terminate(uintptr_t task)
{
    kymo_record(KYMO_EVENT_THREAD_TERMINATE, task);
}

static void end_task(uint32_t set, uintptr_t task)
{
    if (KYMO_LEAN) {
        kymo_lean_assign(kymo_task_key(set, task), KYMO_NODE_UNNAMED);
        return;
    }
    kymo_record(KYMO_EVENT_THREAD_DELETE, task);
    if (KYMO_WITH_ACCOUNTING)
        kymo_assign_task(set, task, KYMO_NODE_UNNAMED);
    if (KYMO_WITH_ACCOUNTING && kymo_load(&kymo_table_hooks) != NULL)
        kymo_table_hooks->end(kymo_task_key(set, task));
}

void kymo_on_task_delete(uintptr_t task)
{
    end_task(0, task);
}

void kymo_on_task_end(kymo_executor *executor, uintptr_t task)
{
    if (executor != NULL)
        end_task(kymo_handle_set(executor), task);
}

static int adopt_from_now_on(kymo_node *node, uint32_t executor, uintptr_t task)
{
    struct kymo_task_slot *slot = kymo_fiber_slot(executor);

    if (slot == NULL || slot->task != task)
        return kymo_node_adopt(node, task);
    kymo_store(&slot->owner, kymo_handle_index(node));
    return 0;
}

static int adopt_shared_run(kymo_node *node, struct kymo_frame *run)
{
    if (run->node >> 16 != kymo_handle_set(node))
        return -KYMO_ESRCH;
    run->node = kymo_handle_set(node) << 16 | kymo_handle_index(node);
    return adopt_from_now_on(node, run->who - 1, run->task);
}

static int adopt_run(struct kymo_recorder *recorder, kymo_node *node, uint32_t executor)
{
    struct kymo_executor_entry *entry = &kymo_view(recorder)->executors[executor];
    struct kymo_executor_state state = *kymo_executor_state(entry);
    uintptr_t task = (uintptr_t)state.task;

    if (kymo_set_of_nodes(entry->set) != kymo_handle_set(node))
        return -KYMO_ESRCH;
    if (state.node != kymo_handle_index(node)) {
        state.node = kymo_handle_index(node);

        struct kymo_item items[] = {{KYMO_OWN_RUN_TASK, task},
                                    {KYMO_OWN_RUN_ADOPTED, kymo_run_key(executor, state.node)}};

        if (kymo_is_on(KYMO_RUN_EVENTS))
            kymo_ring_write(recorder, items, 2, NULL);
        kymo_commit_state(entry, &state);
    }
    return adopt_from_now_on(node, executor, task);
}

int kymo_node_adopt_current(kymo_node *node)
{
    struct kymo_recorder *recorder = kymo_running();
    uint32_t who;

    if (kymo_node_name(node) == NULL)
        return -KYMO_EINVAL;
    if (!KYMO_WITH_ACCOUNTING || recorder == NULL)
        return -KYMO_ESRCH;
    kymo_register_thread(recorder);

    uint32_t level = kymo_nest_top(recorder, &who);

    if (level == KYMO_NO_LEVEL || who == KYMO_FRAME_INTERRUPT)
        return -KYMO_ESRCH;
    return kymo_is_shared_executor(who - 1) ? adopt_shared_run(node, kymo_frame_at(level))
                                            : adopt_run(recorder, node, who - 1);
}
