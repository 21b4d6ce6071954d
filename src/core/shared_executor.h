/* The executors past the limit, whose runs all go to one named "(other)". */
#ifndef KYMO_CORE_SHARED_EXECUTOR_H
#define KYMO_CORE_SHARED_EXECUTOR_H

#include "core/recorder.h"

#include <kymo/account.h>

/*
 * Ends this thread's run on the executor, if any. With `begins_run` it then begins one of `task`.
 */
void kymo_shared_executor_hook(struct kymo_recorder *recorder, const kymo_executor *handle,
                               bool begins_run, uintptr_t task);

#endif
