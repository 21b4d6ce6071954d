/* All that a user of FreeRTOS writes for kymo is the last line. */
#ifndef FREERTOS_CONFIG_H
#define FREERTOS_CONFIG_H

#define configCPU_CLOCK_HZ ((unsigned long)25000000)
#define configIDLE_TASK_NAME "IDLE"

#include <kymo/freertos.h>

#endif
