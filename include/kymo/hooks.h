/*
 * Hooks for an executor that knows itself and its tasks only by opaque ids. It can declare these
 * weak and call them where they are linked, and so need not depend on kymo. Each does what its
 * namesake in <kymo/account.h> does, in the default set. All are safe in any thread, signal handler
 * or interrupt, one at a time for each executor. A build without KYMO_WITH_HOOK_SYMBOLS has none of
 * these.
 */
#ifndef KYMO_HOOKS_H
#define KYMO_HOOKS_H

#include <kymo/account.h>

/*
 * The executor with this id. If there is none yet it is opened, as `name` or for NULL as "executor
 * 0x...". The hooks do that too, so call this first. Returns NULL as kymo_executor_open does.
 */
KYMO_API kymo_executor *kymo_hook_executor(uintptr_t executor_id, const char *name);

KYMO_API void kymo_hook_pass(uintptr_t executor_id);
KYMO_API void kymo_hook_run_begin(uintptr_t executor_id, uintptr_t task);
KYMO_API void kymo_hook_run_end(uintptr_t executor_id, uintptr_t task);
KYMO_API void kymo_hook_idle(uintptr_t executor_id);
KYMO_API void kymo_hook_wake(uintptr_t executor_id, uintptr_t task);
KYMO_API void kymo_hook_task_end(uintptr_t executor_id, uintptr_t task);

#endif
