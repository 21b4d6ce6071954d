#include "kernel.h"
#include "board.h"
#include "console.h"
#include "devices.h"

#define TASKS_MAX 10u
#define HEAP_BYTES 32768u

#define VECTOR_TABLE REGISTER(0xe000ed08)
#define HANDLER_PRIORITIES REGISTER(0xe000ed20)
#define SYSTICK_CONTROL REGISTER(0xe000e010)
#define SYSTICK_RELOAD REGISTER(0xe000e014)
#define SYSTICK_VALUE REGISTER(0xe000e018)

static struct task tasks[TASKS_MAX];
static unsigned task_count;
__attribute__((used)) static struct task *pxCurrentTCB;
static volatile uint32_t ticks;
static uint32_t switched_at;

static _Alignas(8) uint8_t heap[HEAP_BYTES];
static size_t heap_used;

size_t xPortGetFreeHeapSize(void)
{
    return HEAP_BYTES - heap_used;
}

void *allocate(size_t size)
{
    void *block = size <= xPortGetFreeHeapSize() ? heap + heap_used : NULL;

    heap_used += block != NULL ? size : 0;
    traceMALLOC(block, size);
    return block;
}

void release_last(void *block, size_t size)
{
    heap_used -= size;
    traceFREE(block, size);
}

static void make_ready(struct task *task)
{
    traceMOVED_TASK_TO_READY_STATE(task);
    task->is_ready = true;
    task->awaited = NULL;
    task->wake_tick = 0;
    if (pxCurrentTCB != NULL && task->uxPriority > pxCurrentTCB->uxPriority)
        board_raise_software_interrupt();
}

/* Interrupts are masked before and after. */
static void block(const void *awaited)
{
    pxCurrentTCB->is_ready = false;
    pxCurrentTCB->awaited = awaited;
    board_raise_software_interrupt();
    board_unmask();
    __asm__ volatile("isb");
    board_mask();
}

struct task *create_task(const char *name, unsigned priority, void (*body)(void))
{
    struct task *task = &tasks[task_count++];
    uint32_t *stack = allocate(STACK_WORDS * sizeof *stack);

    __builtin_memset(stack, 0xa5, STACK_WORDS * sizeof *stack);
    *task = (struct task){stack + STACK_WORDS - 16, name, priority, stack, stack + STACK_WORDS - 1,
                          .base_priority = priority};
    task->saved[13] = (uintptr_t)exit_task;
    task->saved[14] = (uintptr_t)body & ~1u;
    task->saved[15] = 1u << 24;
    traceTASK_CREATE(task);
    make_ready(task);
    return task;
}

void exit_task(void)
{
    board_mask();
    traceTASK_DELETE(pxCurrentTCB);
    block(NULL);
}

uint32_t tick_count(void)
{
    return ticks;
}

void delay_until(uint32_t tick)
{
    board_mask();
    if (tick > ticks) {
        traceTASK_DELAY_UNTIL(tick);
        pxCurrentTCB->wake_tick = tick;
        block(NULL);
    }
    board_unmask();
}

void make_queue(struct queue *queue, const char *name)
{
    queue->pcHead = queue;
    traceQUEUE_REGISTRY_ADD(queue, name);
}

/* FreeRTOS gives a new mutex once, before it has a holder. */
void make_mutex(struct queue *mutex, const char *name)
{
    send(mutex);
    traceQUEUE_REGISTRY_ADD(mutex, name);
}

void send(struct queue *queue)
{
    struct task *holder = queue->u.xSemaphore.xMutexHolder;

    board_mask();
    traceQUEUE_SEND(queue);
    if (holder != NULL && holder->uxPriority != holder->base_priority) {
        traceTASK_PRIORITY_DISINHERIT(holder, holder->base_priority);
        holder->uxPriority = holder->base_priority;
        traceMOVED_TASK_TO_READY_STATE(holder);
    }
    queue->u.xSemaphore.xMutexHolder = NULL;
    queue->count++;
    for (unsigned i = 0; i < task_count; i++) {
        if (tasks[i].awaited == queue)
            make_ready(&tasks[i]);
    }
    board_unmask();
}

void receive(struct queue *queue)
{
    board_mask();
    while (queue->count == 0) {
        struct task *holder = queue->u.xSemaphore.xMutexHolder;

        traceBLOCKING_ON_QUEUE_RECEIVE(queue);
        if (holder != NULL && holder->uxPriority < pxCurrentTCB->uxPriority) {
            holder->uxPriority = pxCurrentTCB->uxPriority;
            if (holder->is_ready)
                traceMOVED_TASK_TO_READY_STATE(holder);
            traceTASK_PRIORITY_INHERIT(holder, holder->uxPriority);
        }
        block(queue);
    }
    traceQUEUE_RECEIVE(queue);
    queue->count--;
    if (queue->pcHead == NULL)
        queue->u.xSemaphore.xMutexHolder = pxCurrentTCB;
    board_unmask();
}

void notify(struct task *task)
{
    board_mask();
    task->is_notified = true;
    if (task->awaited == task)
        make_ready(task);
    board_unmask();
}

void await_notification(void)
{
    board_mask();
    if (!pxCurrentTCB->is_notified) {
        traceTASK_NOTIFY_TAKE_BLOCK(0);
        block(pxCurrentTCB);
    }
    pxCurrentTCB->is_notified = false;
    board_unmask();
}

/* Tasks of one priority take turns. The handler has hooks, as a user's PendSV may. */
__attribute__((used)) static uint32_t *switch_context(uint32_t *saved)
{
    unsigned first = (unsigned)(pxCurrentTCB - tasks) + 1;
    struct task *best = NULL;
    uint32_t now = board_ticks();

    traceISR_ENTER();
    if (switched_at != 0) {
        pxCurrentTCB->saved = saved;
        pxCurrentTCB->run_ticks += now - switched_at;
    }
    switched_at = now;
    for (unsigned i = 0; i < task_count; i++) {
        struct task *task = &tasks[(first + i) % task_count];

        if (task->is_ready && (best == NULL || task->uxPriority > best->uxPriority))
            best = task;
    }
    /* The idle task is always ready. */
    if (best == NULL)
        __builtin_trap();
    pxCurrentTCB = best;
    traceTASK_SWITCHED_IN();
    traceISR_EXIT();
    return best->saved;
}

__attribute__((naked)) static void on_pendsv(void)
{
    __asm__("cpsid i\n"
            "mrs r0, psp\n"
            "stmdb r0!, {r4-r11}\n"
            "bl switch_context\n"
            "ldmia r0!, {r4-r11}\n"
            "msr psp, r0\n"
            "cpsie i\n"
            "ldr pc, =0xfffffffd");
}

static void on_systick(void)
{
    board_mask();
    traceISR_ENTER();
    traceTASK_INCREMENT_TICK(ticks);
    ticks++;
    for (unsigned i = 0; i < task_count; i++) {
        if (tasks[i].wake_tick == ticks)
            make_ready(&tasks[i]);
    }
    traceISR_EXIT_TO_SCHEDULER();
    board_unmask();
}

static void on_board_timer(void)
{
    stop_timer();
    on_timer(0);
}

static void on_hard_fault(void)
{
    const uint32_t *frame;

    __asm__ volatile("mrs %0, psp" : "=r"(frame));
    on_fault(3, frame[6], frame[5]);
}

static void be_idle(void)
{
    for (;;)
        continue;
}

void start_kernel(void)
{
    static _Alignas(128) void (*handlers[32])(void) = {[3] = on_hard_fault,
                                                       [14] = on_pendsv,
                                                       [15] = on_systick,
                                                       [BOARD_TIMER_VECTOR] = on_board_timer};
    static uint32_t first_stack[16];

    board_mask();
    pxCurrentTCB = create_task(configIDLE_TASK_NAME, 0, be_idle);
    traceTASK_SWITCHED_IN();
    VECTOR_TABLE = (uintptr_t)handlers;
    HANDLER_PRIORITIES = 0xffff0000;
    SYSTICK_CONTROL = 0;
    SYSTICK_VALUE = 0;
    SYSTICK_RELOAD = configCPU_CLOCK_HZ / 1000 - 1;
    SYSTICK_CONTROL = 7;
    __asm__ volatile("msr psp, %0" : : "r"(first_stack + 16));
    board_raise_software_interrupt();
    board_unmask();
    for (;;)
        continue;
}

void print_statistics(void)
{
    for (unsigned i = 0; i < task_count; i++) {
        print(tasks[i].pcTaskName);
        print(" 0 ");
        print_number((uint64_t)tasks[i].run_ticks * 1000 / BOARD_TICKS_PER_US);
        print("\n");
    }
}
