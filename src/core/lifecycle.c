/* The hooks for a task's life cycle and for interrupts. */
#include "core/catalog.h"
#include "core/nesting.h"
#include "core/ring.h"
#include "core/tasks.h"

void kymo_on_task_create(kymo_node *node, uintptr_t task)
{
    struct kymo_item items[KYMO_BATCH_MAX];
    size_t count = 0;
    size_t size = 0;
    const uint8_t *name = NULL;

    if (node != NULL)
        (void)kymo_node_adopt(node, task);

    struct kymo_recorder *recorder = kymo_running();

    if (recorder == NULL || !kymo_is_on(KYMO_EVENT_THREAD_CREATE))
        return;
    if (kymo_handle_index(node) < kymo_load_acquire(&recorder->view.header->node_count))
        name = kymo_node_name(recorder, kymo_handle_index(node), &size);
    items[count++] = (struct kymo_item){KYMO_EVENT_THREAD_CREATE, task};
    /* As much of the name as one batch holds. */
    for (size_t i = 0; i < size && i < (KYMO_BATCH_MAX - 1) * sizeof(uintptr_t); i++) {
        if (i % sizeof(uintptr_t) == 0)
            items[count++] = (struct kymo_item){KYMO_EVENT_THREAD_NAME, 0};
        items[count - 1].data |= (uintptr_t)name[i] << (i % sizeof(uintptr_t) * 8);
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

void kymo_on_task_delete(uintptr_t task)
{
    kymo_record(KYMO_EVENT_THREAD_DELETE, task);
    kymo_task_forget(task);
}

void kymo_on_task_end(kymo_executor *executor, uintptr_t task)
{
    if (executor != NULL)
        kymo_on_task_delete(task);
}

static uint64_t record_interrupt(struct kymo_recorder *recorder, kymo_event event, uintptr_t vector)
{
    if (!kymo_is_on(event))
        return kymo_port_counter();
    return kymo_ring_write(recorder, &(struct kymo_item){event, vector}, 1, NULL);
}

void kymo_on_interrupt_entry(uintptr_t vector)
{
    struct kymo_recorder *recorder = kymo_running();

    if (recorder != NULL)
        kymo_nest_enter(recorder, KYMO_FRAME_INTERRUPT,
                        record_interrupt(recorder, KYMO_EVENT_INTERRUPT_ENTRY, vector));
}

void kymo_on_interrupt_exit(uintptr_t vector)
{
    struct kymo_recorder *recorder = kymo_running();

    if (recorder != NULL)
        kymo_nest_leave(recorder, KYMO_FRAME_INTERRUPT,
                        record_interrupt(recorder, KYMO_EVENT_INTERRUPT_EXIT, vector));
}
