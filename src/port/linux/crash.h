/* The handler for fatal signals. */
#ifndef KYMO_PORT_CRASH_H
#define KYMO_PORT_CRASH_H

#include "core/recorder.h"

#include <kymo/kymo.h>

/* Under the port's lock. It installs nothing unless the settings ask. False without memory. */
bool kymo_arm_crash_handler(const struct kymo_recorder *recorder,
                            const struct kymo_config *settings);
void kymo_disarm_crash_handler(void);

/*
 * Gives the calling thread a signal stack, if the handler is armed. Call it before its first event.
 */
void kymo_prepare_for_crash(void);

/*
 * Waits while another thread reports a crash. Call it before ending the recording or the process.
 */
void kymo_wait_for_crash_report(void);

#endif
