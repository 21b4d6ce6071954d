/* Turns FreeRTOS's trace macros into kymo's hooks. The kernel calls them one at a time. */
#include "core/task_states.h"

/* A notification has no address of its own, and no object has this one. */
#define NOTIFICATION 1u

/* Only heap_1, heap_2, heap_4 and heap_5 define it. */
__attribute__((weak)) size_t xPortGetFreeHeapSize(void);

/* In one struct, so that a switch reaches them from one address. */
static struct {
    kymo_executor *executor;
    const void *idle_task;
    /* NULL until the scheduler starts. */
    const void *current;
    /* The free bytes after the latest call of the heap, plus one; or zero before the first. */
    size_t heap_left;
} kernel;

/* The kernel may have cut the idle task's name short. */
static bool begins_with(const char *text, const char *start)
{
    while (*start != '\0' && *start == *text)
        start++, text++;
    return *start == '\0';
}

void kymo_freertos_create_(const void *task, const char *name, int priority, const char *idle_name,
                           const void *stack, const void *end)
{
    if (kernel.executor == NULL) {
        kernel.executor = kymo_executor_open("FreeRTOS");
        kymo_name_object(NOTIFICATION, "a notification");
    }
    if (priority == 0 && name[0] != '\0' && begins_with(idle_name, name)) {
        kernel.idle_task = task;
        return;
    }
    kymo_node_adopt(kymo_node_open(name), (uintptr_t)task);
    kymo_freertos_priority_(task, priority);
    if (KYMO_TASK_TOTALS)
        kymo_watch_stack(kernel.executor, (uintptr_t)task, stack,
                         (uintptr_t)end - (uintptr_t)stack);
}

void kymo_freertos_delete_(const void *task)
{
    kymo_on_task_end(kernel.executor, (uintptr_t)task);
}

KYMO_HOT void switch_to(const void *task)
{
    kernel.current = task;
    if (task == kernel.idle_task)
        kymo_on_idle(kernel.executor);
    else
        kymo_on_switch(kernel.executor, (uintptr_t)task);
}

static __attribute__((noinline)) void start_with(const void *task)
{
    kymo_start(NULL);
    switch_to(task);
}

/* The kernel often picks the same task again. */
void kymo_freertos_switch_(const void *task)
{
    if (kernel.current == NULL)
        start_with(task);
    else if (task != kernel.current)
        switch_to(task);
}

/* A task is also put on a ready list when it is created, and when its priority changes. */
void kymo_freertos_ready_(const void *task)
{
    kymo_port_hold hold;

    kymo_hold_tables(&hold);

    const struct kymo_task_entry *entry = kymo_search_entries(kymo_task_key(0, (uintptr_t)task));
    bool is_blocked = entry != NULL && (entry->flags & KYMO_ENTRY_IS_BLOCKED) != 0;

    kymo_release_tables(&hold);
    if (!is_blocked)
        return;
    kymo_on_wake(kernel.executor, (uintptr_t)task);
    /* It was woken before it could be switched out, so its run goes on. */
    if (task == kernel.current)
        kymo_on_switch(kernel.executor, (uintptr_t)task);
}

void kymo_freertos_block_(const void *task, const void *object)
{
    kymo_on_block(kernel.executor, (uintptr_t)(task != NULL ? task : kernel.current),
                  (uintptr_t)object);
}

void kymo_freertos_await_notification_(void)
{
    kymo_freertos_block_(NULL, (const void *)NOTIFICATION);
}

void kymo_freertos_priority_(const void *task, int priority)
{
    if (task != kernel.idle_task)
        kymo_on_priority(kernel.executor, (uintptr_t)task, priority);
}

void kymo_freertos_acquire_(const void *mutex)
{
    if (kernel.current != NULL)
        kymo_on_acquire(kernel.executor, (uintptr_t)kernel.current, (uintptr_t)mutex);
}

void kymo_freertos_release_(const void *mutex)
{
    if (kernel.current != NULL)
        kymo_on_release(kernel.executor, (uintptr_t)kernel.current, (uintptr_t)mutex);
}

/* The macros' sizes do not add up, since a block may be larger than what was asked for. */
static size_t heap_change(size_t first_size)
{
    if (xPortGetFreeHeapSize == NULL)
        return 0;

    size_t before = kernel.heap_left;

    kernel.heap_left = xPortGetFreeHeapSize() + 1;
    return before == 0                 ? first_size
           : before > kernel.heap_left ? before - kernel.heap_left
                                       : kernel.heap_left - before;
}

void kymo_freertos_allocate_(const void *address, size_t size)
{
    kymo_on_allocate((uintptr_t)address, address != NULL ? heap_change(size) : size);
}

void kymo_freertos_free_(const void *address)
{
    kymo_on_free((uintptr_t)address, heap_change(0));
}

void kymo_freertos_enter_interrupt_(void)
{
    kymo_on_interrupt_entry(kymo_port_vector());
}

void kymo_freertos_exit_interrupt_(void)
{
    kymo_on_interrupt_exit(kymo_port_vector());
}
