#include "port/firmware/dump.h"

#include "core/errors.h"
#include "core/recorder.h"
#include "port/firmware/session.h"

#include <kymo/firmware.h>

#define CURSOR_SIZE                                                                                \
    (sizeof(struct kymo_cursor) + KYMO_CORES * sizeof(struct kymo_ring_cursor) +                   \
     2 * sizeof(uint16_t) * KYMO_HOLDUP_SLOTS)

static int dump_region(struct kymo_anchor now, struct kymo_deflater *deflater,
                       kymo_write_function *write, void *context)
{
    union {
        struct kymo_cursor cursor;
        uint8_t bytes[CURSOR_SIZE];
    } memory;
    uint32_t buffer[KYMO_FIRMWARE_FETCH_MIN / 4];
    struct kymo_dumper dumper = {.cursor = &memory.cursor,
                                 .buffer = buffer,
                                 .buffer_size = sizeof buffer,
                                 .deflater = deflater,
                                 .write = write,
                                 .context = context};

    kymo_region_cursor_init(NULL, &memory.cursor);
    kymo_region_cursor_bound(NULL, &memory.cursor, KYMO_RING_ITEMS - KYMO_UNTRUSTED_ITEMS);
    memory.cursor.now = now;
    /* A damaged head could otherwise take billions of items to report. */
    for (uint32_t core = 0; core < KYMO_CORES; core++) {
        if (memory.cursor.rings[core].missed > UINTPTR_MAX)
            memory.cursor.rings[core].missed = UINTPTR_MAX;
    }
    return kymo_write_dump(&dumper);
}

int kymo_dump_running(struct kymo_deflater *deflater, kymo_write_function *write, void *context)
{
    const struct kymo_recorder *recorder = kymo_running();

    if (write == NULL)
        return -KYMO_EINVAL;
    if (recorder == NULL)
        return -KYMO_ENODATA;
    return dump_region(kymo_port_clock(), deflater, write, context);
}

/* The time of the latest event or tick. */
static struct kymo_anchor last_sign_of_life(void)
{
    uint64_t last = kymo_region.header.started.counter;

    for (uint32_t core = 0; core < KYMO_CORES; core++) {
        const struct kymo_ring *ring = &kymo_region.rings[core];
        uint64_t anchor = ring->marks[ring->head & 1].anchor.counter;
        uint32_t slot = ((uint32_t)ring->head / 2 - 1) % KYMO_RING_ITEMS;
        uint32_t time = kymo_word_time(kymo_region.items[core][slot * KYMO_ITEM_WORDS]);
        uint64_t event = anchor + ((time - (uint32_t)anchor) & KYMO_TIME_MASK);

        if (ring->head != 0 && event > last)
            last = event;
        if (ring->ticked_at > last)
            last = ring->ticked_at;
    }
    return (struct kymo_anchor){last, kymo_port_uptime(last)};
}

int kymo_dump_survivor(struct kymo_deflater *deflater, kymo_write_function *write, void *context)
{
    if (write == NULL)
        return -KYMO_EINVAL;
    if (kymo_is_region_taken())
        return -KYMO_EALREADY;
    /* Beyond the header, readers take every size and place from this build, not from the memory. */
    if (!kymo_has_own_header())
        return -KYMO_ENODATA;
    kymo_region.header.ending = KYMO_ENDING_DEAD;
    return dump_region(last_sign_of_life(), deflater, write, context);
}

int kymo_dump_base64_(kymo_write_function *write, void *context)
{
    return kymo_dump_running(NULL, write, context);
}

int kymo_dump_previous_base64_(kymo_write_function *write, void *context)
{
    return kymo_dump_survivor(NULL, write, context);
}
