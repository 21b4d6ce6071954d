/* The handler for fatal signals. */
#ifndef KYMO_PORT_CRASH_H
#define KYMO_PORT_CRASH_H

#include "core/recorder.h"

#include <kymo/kymo.h>

/* Under the port's lock. It installs nothing unless the settings ask. False without memory. */
bool kymo_arm_crash_handler(const struct kymo_recorder *recorder,
                            const struct kymo_config *settings);
void kymo_disarm_crash_handler(void);

/* For each thread, before its first event. */
void kymo_prepare_for_crash(void);

/* Before a thread ends the recording or the process, which another's crash has ended first. */
void kymo_yield_to_crash(void);

#endif
