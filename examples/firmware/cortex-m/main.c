/*
 * Two boots. In the first a task hangs, until the watchdog resets the board. The second dumps what
 * the first left in RAM, and runs into a HardFault.
 */
#include "board.h"
#include "console.h"
#include "tasks.h"

#include <kymo/firmware.h>

int main(void)
{
    if (kymo_dump_previous(KYMO_DUMP_ZLIB, print_dump_line, NULL) == 0)
        planted_bug = WILD_POINTER;
    else
        print("power on: there is no earlier recording\n");

    if (kymo_start(NULL) != 0)
        return 1;
    executor_open(&background);
    executor_open(&control);
    board_set_timer(1000 * BOARD_TICKS_PER_US);
    executor_run(&background);
}
