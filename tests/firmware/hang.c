/* Runs one task to its end, and hangs in another, on the last core. */
#include "board.h"
#include "console.h"
#include "counter.h"

#include <kymo/firmware.h>

void on_timer(uintptr_t interrupted_pc)
{
    static unsigned ms;

    (void)interrupted_pc;
    kymo_tick();
    kymo_on_interrupt_entry(BOARD_TIMER_VECTOR);
    kymo_on_interrupt_exit(BOARD_TIMER_VECTOR);
    if (++ms < 100)
        board_set_timer(1000 * BOARD_TICKS_PER_US);
    else
        print("hung\n");
}

int main(void)
{
    if (board_core() == KYMO_CORES - 1 && kymo_start(NULL) == 0) {
        kymo_executor *executor = kymo_executor_open("loop");

        kymo_node_adopt(kymo_node_open("healthy"), 1);
        kymo_node_adopt(kymo_node_open("stuck"), 2);
        kymo_on_run_begin(executor, 1);
        kymo_on_switch(executor, 2);
        board_set_timer(1000 * BOARD_TICKS_PER_US);
    }
    for (;;)
        board_sleep();
}
