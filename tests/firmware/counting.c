/* Records interrupts whose vectors count up, for ever. Some early copies of its region go to a
 * file. */
#include "board.h"
#include "console.h"
#include "semihosting.h"

#include <kymo/firmware.h>

/* The region, whose header has its size in the fifth word. */
extern const uint32_t kymo_region[];

int main(void)
{
    while (board_core() != 0 || kymo_start(NULL) != 0)
        board_sleep();

    uintptr_t file = create_on_host("regions.bin", sizeof "regions.bin" - 1);

    for (uint32_t number = 1;; number++) {
        kymo_on_interrupt_entry(number);
        for (volatile uint32_t spins = number * 37 % 101; spins != 0; spins--)
            continue;
        kymo_on_interrupt_exit(number);
        kymo_tick();
        if (number % 50 == 0 && number > 1250 && number <= 3750)
            write_on_host(file, kymo_region, kymo_region[4]);
        if (number == 3750)
            print("wrapped\n");
    }
}
