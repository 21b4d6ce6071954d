/* What firmware's short ways through the hooks share. All but the last are for masked interrupts.
 */
#ifndef KYMO_CORE_MASKED_STEPS_H
#define KYMO_CORE_MASKED_STEPS_H

#include "core/catalog.h"
#include "core/nesting.h"
#include "core/ring.h"

struct hook {
    struct kymo_context *context;
    struct kymo_executor_entry *entry;
    struct kymo_ring *ring;
    /* The executor's number plus one, shifted left by 16. */
    uint32_t base;
};

/* Whether the executor is the base, and has the core to itself. */
KYMO_HOT bool is_usual(struct hook *hook, const kymo_executor *handle, uint32_t runs)
{
    hook->context = kymo_port_context();
    hook->base = (uint32_t)(uintptr_t)handle << 16;
    /* A stack without a base would pass for that of NULL. */
    if (hook->context->stack != hook->base + runs || (runs == 0 && hook->base == 0))
        return false;
    hook->entry = kymo_as_base(&kymo_view(NULL)->executors[kymo_handle_index(handle)]);
    hook->ring = kymo_own_ring();
    return KYMO_ONE_CORE || kymo_load(&hook->entry->owner) == hook->context->thread + 1;
}

KYMO_HOT void write_pair(struct kymo_ring *ring, uint32_t now, kymo_event first,
                         uintptr_t first_data, kymo_event second, uintptr_t second_data)
{
    uint32_t head = (uint32_t)ring->head;
    uint32_t *slot = kymo_slot_at_head(head);

    kymo_put_item(slot, first, first_data, now);
    kymo_put_item(slot + KYMO_ITEM_WORDS, second, second_data, now);
    kymo_commit_in_window(ring, head + 4);
}

/* kymo_on_run_begin where the run may also end idle time, begin a pass or follow a wake-up. */
void kymo_begin_after_rest(kymo_executor *handle, uintptr_t task);

#endif
