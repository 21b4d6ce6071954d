/* Stands in for the real work of a task. */
#ifndef WORK_H
#define WORK_H

#include "board.h"

static inline void work_for_us(uint32_t us)
{
    uint32_t start = board_ticks();

    while (board_ticks() - start < us * BOARD_TICKS_PER_US) {
        /* QEMU is slow to read a device. */
        for (unsigned i = 0; i < 100; i++)
            __asm__ volatile("");
    }
}

#endif
