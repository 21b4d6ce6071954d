#include "uplink.h"

#include "board.h"

#include <kymo/firmware.h>

void send_recording(void)
{
    static uint64_t cursor_memory[128];
    static uint8_t buffer[2 * KYMO_FIRMWARE_FETCH_MIN];
    static kymo_cursor *cursor;

    if (cursor == NULL)
        cursor = kymo_cursor_init(cursor_memory, sizeof cursor_memory);

    ptrdiff_t size = kymo_fetch(cursor, buffer, sizeof buffer);

    if (size > 0)
        board_write(buffer, (size_t)size);
}
