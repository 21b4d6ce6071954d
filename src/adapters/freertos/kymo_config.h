/* Under FreeRTOS, kymo's settings are in FreeRTOSConfig.h. */
#ifndef KYMO_CONFIG_H
#define KYMO_CONFIG_H

#include "FreeRTOSConfig.h"

#ifndef KYMO_FREERTOS_H
#error "FreeRTOSConfig.h must end with #include <kymo/freertos.h>"
#endif
#ifdef KYMO_SYSTICK_HZ
_Static_assert(__builtin_constant_p(KYMO_SYSTICK_HZ),
               "the clock's rate is a variable: define KYMO_SYSTICK_HZ as its value in "
               "FreeRTOSConfig.h");
#endif

#define KYMO_LEAN 1
#ifndef KYMO_MAX_EXECUTORS
#define KYMO_MAX_EXECUTORS 1
#endif
#ifndef KYMO_MAX_TASKS
#define KYMO_MAX_TASKS 16
#endif
#ifndef KYMO_MAX_NODES
#define KYMO_MAX_NODES KYMO_MAX_TASKS
#endif

#endif
