/* Firmware's short ways through an interrupt's hooks. Each is false if it has changed nothing. */
#ifndef KYMO_CORE_INTERRUPTS_H
#define KYMO_CORE_INTERRUPTS_H

#include <stdbool.h>
#include <stdint.h>

bool kymo_enter_quickly(uintptr_t vector);
bool kymo_leave_quickly(uintptr_t vector);

#endif
