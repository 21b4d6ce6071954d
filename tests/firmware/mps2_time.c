/* A wide counter for the MPS2, from its count of seconds and its count of ticks. */
#include "board.h"
#include "kymo_config.h"

uint64_t board_time(void)
{
    uint64_t roughly = (uint64_t)REGISTER(0x40028010) * BOARD_TICKS_PER_US * 1000000;

    return roughly + (uint64_t)(int32_t)(board_ticks() - (uint32_t)roughly);
}
