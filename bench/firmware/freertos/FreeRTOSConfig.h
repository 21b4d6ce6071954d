/* The default sizes, with the counter of ../kymo_config.h unless the benchmark asks for SysTick. */
#ifndef FREERTOS_CONFIG_H
#define FREERTOS_CONFIG_H

#include <stdint.h>

#define configCPU_CLOCK_HZ 25000000
#define configIDLE_TASK_NAME "IDLE"

extern volatile uint32_t bench_counter;

#ifndef USES_SYSTICK
#define KYMO_COUNTER() bench_counter
#define KYMO_COUNTER_HZ 25000000
#define KYMO_COUNTER_BITS 32
#endif

#include <kymo/freertos.h>

#endif
