#include "port/firmware/dump.h"

#include "core/errors.h"
#include "core/recorder.h"

#include <kymo/firmware.h>

#define CURSOR_SIZE                                                                                \
    (sizeof(struct kymo_cursor) + KYMO_CORES * sizeof(struct kymo_ring_cursor) +                   \
     2 * sizeof(uint16_t) * KYMO_HOLDUP_SLOTS)

static int dump_region(const struct kymo_region_view *view, struct kymo_anchor now,
                       struct kymo_deflater *deflater, kymo_write_function *write, void *context)
{
    union {
        struct kymo_cursor cursor;
        uint8_t bytes[CURSOR_SIZE];
    } memory;
    uint32_t buffer[KYMO_FIRMWARE_FETCH_MIN / 4];
    struct kymo_dumper dumper = {.view = view,
                                 .cursor = &memory.cursor,
                                 .buffer = buffer,
                                 .buffer_size = sizeof buffer,
                                 .deflater = deflater,
                                 .write = write,
                                 .context = context};

    kymo_region_cursor_init(view, &memory.cursor);
    kymo_region_cursor_bound(view, &memory.cursor, KYMO_RING_ITEMS - KYMO_UNTRUSTED_ITEMS);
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
    return dump_region(&recorder->view, kymo_port_clock(), deflater, write, context);
}

/* The time of the latest event in any ring. */
static struct kymo_anchor last_sign_of_life(uint32_t frequency)
{
    struct kymo_anchor last = kymo_region.header.started;

    for (uint32_t core = 0; core < KYMO_CORES; core++) {
        const struct kymo_ring *ring = &kymo_region.rings[core];
        struct kymo_anchor anchor = ring->marks[ring->head & 1].anchor;
        uint32_t slot = (uint32_t)(ring->head / 2 - 1) % KYMO_RING_ITEMS;
        uint32_t time = kymo_word_time(kymo_region.items[core][slot * KYMO_ITEM_WORDS]);
        uint64_t since = (time - (uint32_t)anchor.counter) & KYMO_TIME_MASK;

        if (ring->head != 0 && anchor.counter + since > last.counter)
            last = (struct kymo_anchor){anchor.counter + since,
                                        anchor.uptime + (since << 32) / frequency};
    }
    return last;
}

int kymo_dump_survivor(struct kymo_deflater *deflater, kymo_write_function *write, void *context)
{
    struct kymo_region_header *header = &kymo_region.header;
    struct kymo_region_view view;

    if (write == NULL)
        return -KYMO_EINVAL;
    if (kymo_registry() != NULL)
        return -KYMO_EALREADY;
    if (!kymo_region_open(&view, &kymo_region, sizeof kymo_region) ||
        view.size != sizeof kymo_region || view.shape.rings != KYMO_CORES ||
        header->started.uptime == 0 || header->frequency == 0)
        return -KYMO_ENODATA;
    /* Firmware never sets these, and readers go by them. */
    header->frozen.uptime = 0;
    for (uint32_t core = 0; core < KYMO_CORES; core++)
        kymo_region.rings[core].first = kymo_region.rings[core].oldest = 0;
    header->ending = KYMO_ENDING_DEAD;
    return dump_region(&view, last_sign_of_life(header->frequency), deflater, write, context);
}

int kymo_dump_base64_(kymo_write_function *write, void *context)
{
    return kymo_dump_running(NULL, write, context);
}

int kymo_dump_previous_base64_(kymo_write_function *write, void *context)
{
    return kymo_dump_survivor(NULL, write, context);
}
