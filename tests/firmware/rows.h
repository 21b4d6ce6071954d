/* What a program planted, for the test: a name, a count and nanoseconds. */
#ifndef ROWS_H
#define ROWS_H

#include "board.h"
#include "console.h"

static inline void print_row(const char *name, uint64_t count, uint64_t ticks)
{
    print(name);
    print(" ");
    print_number(count);
    print(" ");
    print_number(ticks * 1000 / BOARD_TICKS_PER_US);
    print("\n");
}

#endif
