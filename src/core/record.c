/* The public calls that record events. */
#include "core/ring.h"

#undef kymo_record
#undef kymo_record_2
#undef kymo_record_n

#define VALUES_MAX 10u

static void write_batch(struct kymo_item *items, size_t count)
{
    struct kymo_recorder *recorder = count != 0 ? kymo_running_after_any_fork() : NULL;

    if (recorder == NULL)
        return;
    for (size_t i = 0; i < count; i++) {
        if (kymo_event_is_code(items[i].event))
            kymo_port_see_code(items[i].data);
    }
    kymo_ring_write(recorder, items, count, NULL);
}

/* Out of line, so that kymo_record needs no stack frame. */
__attribute__((noinline)) static void write_one(kymo_event event, uintptr_t data)
{
    struct kymo_item item = {event, data};

    /* Firmware's region is always there, so an event that comes just after a stop does no harm. */
    if (KYMO_ON_FIRMWARE)
        kymo_ring_write(kymo_running(), &item, 1, NULL);
    else
        write_batch(&item, 1);
}

void kymo_record_on_(kymo_event event, uintptr_t data)
{
    struct kymo_recorder *recorder = KYMO_ON_FIRMWARE ? NULL : kymo_running();
    bool is_plain =
        KYMO_ON_FIRMWARE || (kymo_likely(recorder != NULL) &&
                             (kymo_likely(event >= KYMO_USER(0)) || !kymo_event_is_code(event)));

    if (!kymo_likely(is_plain && kymo_ring_try_write(recorder, event, data)))
        write_one(event, data);
}

void kymo_record(kymo_event event, uintptr_t data)
{
    kymo_record_if_on_(event, data);
}

void kymo_record_2(kymo_event first, uintptr_t first_data, kymo_event second, uintptr_t second_data)
{
    kymo_record_n((const struct kymo_item[]){{first, first_data}, {second, second_data}}, 2);
}

void kymo_record_n(const struct kymo_item *items, size_t count)
{
    struct kymo_item batch[KYMO_BATCH_MAX];
    size_t filled = 0;

    if (items == NULL)
        return;
    for (size_t i = 0; i < count; i++) {
        if (kymo_is_on(items[i].event))
            batch[filled++] = items[i];
        if (filled == KYMO_BATCH_MAX) {
            write_batch(batch, filled);
            filled = 0;
        }
    }
    write_batch(batch, filled);
}

void kymo_record_values_(kymo_event event, uintptr_t data, kymo_event first_value,
                         const uintptr_t *values, size_t count)
{
    struct kymo_item batch[1 + VALUES_MAX];

    /* The values go with their event, whatever their own class. */
    if (!kymo_is_on(event) || count > VALUES_MAX)
        return;
    batch[0] = (struct kymo_item){event, data};
    for (size_t i = 0; i < count; i++)
        batch[1 + i] = (struct kymo_item){first_value + (kymo_event)i, values[i]};
    write_batch(batch, 1 + count);
}

__attribute__((noinline)) uintptr_t kymo_here(void)
{
    return KYMO_CALL_SITE_(__builtin_return_address(0));
}
