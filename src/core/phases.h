/* The general way to take an executor's hook. account.c has short cuts for the usual cases. */
#ifndef KYMO_CORE_PHASES_H
#define KYMO_CORE_PHASES_H

#include <kymo/account.h>

enum kymo_hook {
    KYMO_HOOK_BEGIN,
    KYMO_HOOK_END,
    KYMO_HOOK_SWITCH,
    KYMO_HOOK_IDLE
};

void kymo_change_phase(const kymo_executor *handle, uintptr_t task, enum kymo_hook hook);

#endif
