/* As cost.c, for the macros that FreeRTOS calls. It uses every one, so its size is the whole. */
#include "FreeRTOSConfig.h"

#define CASE __attribute__((noinline, noclone)) static void

#define TASKS 10u
#define ROUNDS 20u

struct task {
    char pcTaskName[8];
    unsigned uxPriority;
    uint32_t *pxStack;
    uint32_t *pxEndOfStack;
};

/* As the addresses in a heap, but the same wherever the linker puts things. */
#define TASK(number) ((struct task *)(0x20080000 + (number) % TASKS * 1128))

static struct task *pxCurrentTCB;
static uint32_t stack[64];

CASE case_switch(void)
{
    traceTASK_SWITCHED_IN();
}

CASE case_block(void)
{
    traceTASK_DELAY();
}

CASE case_wake(struct task *task)
{
    traceMOVED_TASK_TO_READY_STATE(task);
}

CASE case_interrupt(void)
{
    traceISR_ENTER();
    traceISR_EXIT();
}

CASE case_tick(void)
{
    traceTASK_INCREMENT_TICK(0);
}

CASE case_event(uintptr_t data)
{
    kymo_record(KYMO_USER(1), data);
}

static int count_line(void *context, const char *line, size_t size)
{
    (void)line;
    *(size_t *)context += size;
    return 0;
}

static void use_the_rest(void)
{
    struct {
        void *pcHead;
        struct {
            struct {
                void *xMutexHolder;
            } xSemaphore;
        } u;
    } mutex = {.u.xSemaphore.xMutexHolder = pxCurrentTCB};

    traceQUEUE_REGISTRY_ADD(&mutex, "mutex");
    traceQUEUE_RECEIVE(&mutex);
    traceQUEUE_SEND(&mutex);
    traceTASK_NOTIFY_TAKE_BLOCK(0);
    traceMALLOC(stack, sizeof stack);
    traceFREE(stack, sizeof stack);
    traceTASK_DELETE(pxCurrentTCB);
}

int main(void)
{
    size_t dumped = 0;

#ifdef USES_SYSTICK
    *(volatile uint32_t *)0xe000e014 = 0xffffff;
    *(volatile uint32_t *)0xe000e010 = 5;
#endif
    for (uint32_t i = 0; i < TASKS; i++) {
        *TASK(i) = (struct task){{'t', (char)('0' + i)}, 1, stack, stack + 63};
        traceTASK_CREATE(TASK(i));
    }
    for (uint32_t i = 0; i < ROUNDS * TASKS; i++) {
        bench_counter += 1000;
        case_wake(TASK(i));
        pxCurrentTCB = TASK(i);
        case_switch();
        case_event(i);
        case_interrupt();
        case_tick();
        case_block();
    }
    use_the_rest();
    return kymo_dump(KYMO_DUMP_BASE64, count_line, &dumped) != 0 || dumped < 4096;
}
