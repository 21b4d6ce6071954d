/* What each board gives a program, and what the program gives back. Nothing here knows of kymo. */
#ifndef BOARD_H
#define BOARD_H

/* BOARD_TICKS_PER_US, board_core, board_mask, board_unmask and board_sleep. */
#include "processor.h"

#include <stddef.h>
#include <stdint.h>

void board_write(const void *bytes, size_t size);

/* A free-running clock, which wraps at 32 bits. */
uint32_t board_ticks(void);

/* Calls on_timer once, on this core, `ticks` from now. */
void board_set_timer(uint32_t ticks);

/* Calls on_software_interrupt on this core. It preempts thread mode, and the timer preempts it. */
void board_raise_software_interrupt(void);

/* Ends QEMU with this status. */
_Noreturn void board_exit(int status);

/* Every core enters main, with interrupts on. */
int main(void);
void on_timer(uintptr_t interrupted_pc);
void on_software_interrupt(void);
_Noreturn void on_fault(uintptr_t cause, uintptr_t pc, uintptr_t caller);

#endif
