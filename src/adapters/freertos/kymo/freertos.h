/*
 * kymo for FreeRTOS 11, on one core. Include this at the end of FreeRTOSConfig.h, after
 * any of kymo's own settings. Recording starts with the scheduler. docs/kernels.md has the rest.
 *
 * The macros are expanded inside the kernel's sources, and use its private names.
 */
#ifndef KYMO_FREERTOS_H
#define KYMO_FREERTOS_H

#if defined(configNUMBER_OF_CORES) && configNUMBER_OF_CORES > 1
#error "<kymo/freertos.h> is for one core"
#endif

#ifndef KYMO_TASK_TOTALS
#define KYMO_TASK_TOTALS 1
#endif

#if !defined(KYMO_COUNTER) && !defined(KYMO_DWT_HZ) && !defined(KYMO_SYSTICK_HZ)
#ifdef configSYSTICK_CLOCK_HZ
#define KYMO_SYSTICK_HZ configSYSTICK_CLOCK_HZ
#else
#define KYMO_SYSTICK_HZ configCPU_CLOCK_HZ
#endif
#endif

#if defined(KYMO_SYSTICK_HZ) && defined(configUSE_TICKLESS_IDLE) && configUSE_TICKLESS_IDLE != 0
#if configUSE_TICKLESS_IDLE != 1
#error "SysTick may stop in your own tickless idle: define KYMO_COUNTER() as a timer that goes on"
#elif !defined(configPOST_SLEEP_PROCESSING)
#define configPOST_SLEEP_PROCESSING(ticks) kymo_tick()
#elif !defined(KYMO_TICKS_AFTER_SLEEP)
#error "call kymo_tick() first in configPOST_SLEEP_PROCESSING, and define KYMO_TICKS_AFTER_SLEEP"
#endif
#endif

/* With these the kernel fills each stack, and notes where it ends. */
#if KYMO_TASK_TOTALS
#undef INCLUDE_uxTaskGetStackHighWaterMark
#undef configRECORD_STACK_HIGH_ADDRESS
#define INCLUDE_uxTaskGetStackHighWaterMark 1
#define configRECORD_STACK_HIGH_ADDRESS 1
#define KYMO_STACK_END_(task) ((task)->pxEndOfStack + 1)
#else
#define KYMO_STACK_END_(task) ((task)->pxStack)
#endif

#ifndef __ASSEMBLER__

#include <kymo/firmware.h>

/* These serve the macros below. A task of NULL is the one that runs. */
KYMO_API void kymo_freertos_create_(const void *task, const char *name, int priority,
                                    const char *idle_name, const void *stack, const void *end);
KYMO_API void kymo_freertos_delete_(const void *task);
KYMO_API void kymo_freertos_switch_(const void *task);
KYMO_API void kymo_freertos_ready_(const void *task);
KYMO_API void kymo_freertos_block_(const void *task, const void *object);
KYMO_API void kymo_freertos_await_notification_(void);
KYMO_API void kymo_freertos_priority_(const void *task, int priority);
KYMO_API void kymo_freertos_acquire_(const void *mutex);
KYMO_API void kymo_freertos_release_(const void *mutex);
KYMO_API void kymo_freertos_allocate_(const void *address, size_t size);
KYMO_API void kymo_freertos_free_(const void *address);
KYMO_API void kymo_freertos_enter_interrupt_(void);
KYMO_API void kymo_freertos_exit_interrupt_(void);

#define traceTASK_CREATE(task)                                                                     \
    kymo_freertos_create_(task, (task)->pcTaskName, (int)(task)->uxPriority, configIDLE_TASK_NAME, \
                          (task)->pxStack, KYMO_STACK_END_(task))
#define traceTASK_DELETE(task) kymo_freertos_delete_(task)
#define traceTASK_SWITCHED_IN() kymo_freertos_switch_(pxCurrentTCB)
#define traceTASK_INCREMENT_TICK(ticks) kymo_tick()
#define traceMOVED_TASK_TO_READY_STATE(task) kymo_freertos_ready_(task)

#define traceTASK_PRIORITY_SET(task, priority) kymo_freertos_priority_(task, (int)(priority))
#define traceTASK_PRIORITY_INHERIT(task, priority) traceTASK_PRIORITY_SET(task, priority)
#define traceTASK_PRIORITY_DISINHERIT(task, priority) traceTASK_PRIORITY_SET(task, priority)

/* A stream buffer's reader and writer wait for a notification. */
#define traceTASK_SUSPEND(task) kymo_freertos_block_(task, NULL)
#define traceTASK_DELAY() kymo_freertos_block_(NULL, NULL)
#define traceTASK_DELAY_UNTIL(tick) kymo_freertos_block_(NULL, NULL)
#define traceTASK_NOTIFY_TAKE_BLOCK(index) kymo_freertos_await_notification_()
#define traceTASK_NOTIFY_WAIT_BLOCK(index) kymo_freertos_await_notification_()
#define traceBLOCKING_ON_QUEUE_SEND(queue) kymo_freertos_block_(NULL, queue)
#define traceBLOCKING_ON_QUEUE_RECEIVE(queue) kymo_freertos_block_(NULL, queue)
#define traceBLOCKING_ON_QUEUE_PEEK(queue) kymo_freertos_block_(NULL, queue)
#define traceEVENT_GROUP_SYNC_BLOCK(group, set, awaited) kymo_freertos_block_(NULL, group)
#define traceEVENT_GROUP_WAIT_BITS_BLOCK(group, awaited) kymo_freertos_block_(NULL, group)

/* A queue with no storage is a mutex. */
#define traceQUEUE_RECEIVE(queue)                                                                  \
    ((queue)->pcHead == NULL ? kymo_freertos_acquire_(queue) : (void)0)
#define traceQUEUE_SEND(queue)                                                                     \
    ((queue)->pcHead == NULL && (queue)->u.xSemaphore.xMutexHolder != NULL                         \
         ? kymo_freertos_release_(queue)                                                           \
         : (void)0)
#define traceQUEUE_DELETE(queue) traceQUEUE_SEND(queue)
#define traceQUEUE_REGISTRY_ADD(queue, name) (void)kymo_name_object((uintptr_t)(queue), name)

#define traceMALLOC(address, size) kymo_freertos_allocate_(address, size)
#define traceFREE(address, size) kymo_freertos_free_(address)

#define traceISR_ENTER() kymo_freertos_enter_interrupt_()
#define traceISR_EXIT() kymo_freertos_exit_interrupt_()
#define traceISR_EXIT_TO_SCHEDULER() kymo_freertos_exit_interrupt_()

#endif

#endif
