/*
 * A small preemptive kernel for Cortex-M3. It calls FreeRTOS's trace macros at the same points as
 * FreeRTOS does, and has the fields that they read, under FreeRTOS's names.
 */
#ifndef KERNEL_H
#define KERNEL_H

#include "FreeRTOSConfig.h"

#include <stdbool.h>

#define STACK_WORDS 640u

struct task {
    uint32_t *saved;
    const char *pcTaskName;
    unsigned uxPriority;
    uint32_t *pxStack;
    uint32_t *pxEndOfStack;
    unsigned base_priority;
    bool is_ready;
    bool is_notified;
    const void *awaited;
    /* Zero unless it is in a delay. */
    uint32_t wake_tick;
    /* The kernel's own statistics, which include interrupts. */
    uint32_t run_ticks;
};

/* A mutex if pcHead is NULL, and otherwise a queue of empty messages. */
struct queue {
    void *pcHead;
    unsigned count;
    struct {
        struct {
            struct task *xMutexHolder;
        } xSemaphore;
    } u;
};

struct task *create_task(const char *name, unsigned priority, void (*body)(void));
_Noreturn void start_kernel(void);
void exit_task(void);

/* A tick is a millisecond. */
uint32_t tick_count(void);
void delay_until(uint32_t tick);

void make_queue(struct queue *queue, const char *name);
void make_mutex(struct queue *mutex, const char *name);
void send(struct queue *queue);
void receive(struct queue *queue);

/* Safe in an interrupt. */
void notify(struct task *task);
void await_notification(void);

void *allocate(size_t size);
void release_last(void *block, size_t size);
size_t xPortGetFreeHeapSize(void);

/* Prints each task's name, 0 and its time. */
void print_statistics(void);

#endif
