/* The crate's defaults. build.rs passes the user's settings. */
#ifndef KYMO_CONFIG_H
#define KYMO_CONFIG_H

#include <stdint.h>

uint64_t kymo_embassy_now(void);

#define KYMO_COUNTER() kymo_embassy_now()
#define KYMO_COUNTER_BITS 64
#ifndef KYMO_COUNTER_HZ
#define KYMO_COUNTER_HZ 1000000
#endif
#ifndef KYMO_MAX_EXECUTORS
#define KYMO_MAX_EXECUTORS 4
#endif

#endif
