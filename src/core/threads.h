/* The threads of a recording, and the log of their names. */
#ifndef KYMO_CORE_THREADS_H
#define KYMO_CORE_THREADS_H

#include "core/recorder.h"

void kymo_register_thread_now(struct kymo_recorder *recorder);

/*
 * Call this before a thread writes. In a new recording, it logs the thread and resets its context.
 */
KYMO_HOT void kymo_register_thread(struct kymo_recorder *recorder)
{
    if (!KYMO_ON_FIRMWARE &&
        kymo_unlikely(kymo_port_context()->generation != kymo_load(&recorder->generation)))
        kymo_register_thread_now(recorder);
}

/* Logs the calling thread again if newer threads are about to push it out. */
void kymo_keep_thread_logged(struct kymo_recorder *recorder, struct kymo_context *context);

#endif
