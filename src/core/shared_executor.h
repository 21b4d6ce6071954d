/* The executors past the limit, whose runs all go to one named "(other)". */
#ifndef KYMO_CORE_SHARED_EXECUTOR_H
#define KYMO_CORE_SHARED_EXECUTOR_H

#include "core/recorder.h"

/* Ends this thread's run on any of them, and may begin one of `task`. */
void kymo_shared_executor_hook(struct kymo_recorder *recorder, uint32_t set, bool begins_run,
                               uintptr_t task);

#endif
