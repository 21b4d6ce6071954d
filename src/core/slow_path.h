/* The slow path of an executor's hooks, which every fast path falls back on. */
#ifndef KYMO_CORE_SLOW_PATH_H
#define KYMO_CORE_SLOW_PATH_H

#include <kymo/account.h>

enum kymo_hook {
    KYMO_HOOK_BEGIN,
    KYMO_HOOK_END,
    KYMO_HOOK_SWITCH,
    KYMO_HOOK_IDLE
};

void kymo_account_slow(const kymo_executor *handle, uintptr_t task, enum kymo_hook hook);

#endif
