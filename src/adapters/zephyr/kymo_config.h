/* Under Zephyr, kymo's settings come from Kconfig, and its clock is the kernel's. */
#ifndef KYMO_CONFIG_H
#define KYMO_CONFIG_H

#include <stdint.h>

uint32_t kymo_zephyr_cycles(void);

#define KYMO_COUNTER() kymo_zephyr_cycles()
#define KYMO_COUNTER_BITS 32
#define KYMO_COUNTER_HZ CONFIG_SYS_CLOCK_HW_CYCLES_PER_SEC

#define KYMO_LEAN 1
#define KYMO_RING_ITEMS CONFIG_KYMO_RING_ITEMS
#define KYMO_MAX_EXECUTORS 1
#define KYMO_MAX_TASKS CONFIG_KYMO_MAX_TASKS
#define KYMO_MAX_NODES CONFIG_KYMO_MAX_TASKS
#ifdef CONFIG_KYMO_TASK_TOTALS
#define KYMO_TASK_TOTALS 1
#endif

#endif
