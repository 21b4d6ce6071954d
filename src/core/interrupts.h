/* The slow path of an interrupt's hooks. */
#ifndef KYMO_CORE_INTERRUPTS_H
#define KYMO_CORE_INTERRUPTS_H

#include "format/target.h"

#include <stdint.h>

/* On firmware, masked_interrupts.c falls back on these. Elsewhere they are the public hooks. */
#if KYMO_ON_FIRMWARE
void kymo_interrupt_entry_slow(uintptr_t vector);
void kymo_interrupt_exit_slow(uintptr_t vector);
#else
#define kymo_interrupt_entry_slow kymo_on_interrupt_entry
#define kymo_interrupt_exit_slow kymo_on_interrupt_exit
#endif

#endif
