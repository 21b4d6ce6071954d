/* The log of thread names. */
#ifndef KYMO_CORE_THREADS_H
#define KYMO_CORE_THREADS_H

#include "core/recorder.h"

/* Logs the calling thread if it is new, or if newer threads are about to push it out. */
void kymo_log_thread_if_missing(struct kymo_recorder *recorder, struct kymo_context *context);

#endif
