/* The general way through an interrupt's hooks. */
#ifndef KYMO_CORE_INTERRUPTS_H
#define KYMO_CORE_INTERRUPTS_H

#include "format/target.h"

#include <stdint.h>

/* On firmware, the hooks in masked_interrupts.c fall back on it. Elsewhere it is the hooks. */
#if KYMO_ON_FIRMWARE
void kymo_enter_anyhow(uintptr_t vector);
void kymo_leave_anyhow(uintptr_t vector);
#else
#define kymo_enter_anyhow kymo_on_interrupt_entry
#define kymo_leave_anyhow kymo_on_interrupt_exit
#endif

#endif
