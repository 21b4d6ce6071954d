/* Each core is a writer with a ring of its own. */
#include "core/recorder.h"

struct kymo_context kymo_contexts[KYMO_CORES];

void kymo_port_claim(struct kymo_recorder *recorder, struct kymo_claim *claim, unsigned failures)
{
    (void)recorder;
    (void)failures;
    claim->hold = kymo_mask_interrupts();
    claim->ring = &kymo_region.rings[kymo_this_core()];
    claim->items = kymo_region.items[kymo_this_core()];
    claim->head = claim->ring->head;
    claim->now = kymo_port_counter();
}

bool kymo_port_commit(const struct kymo_recorder *recorder, struct kymo_claim *claim,
                      const struct kymo_item *items, size_t count,
                      const struct kymo_ring_mark *mark)
{
    kymo_ring_append(recorder, claim, items, count, mark);
    return true;
}

void kymo_port_release(struct kymo_claim *claim)
{
    kymo_restore_interrupts(claim->hold);
}

void kymo_port_identify(struct kymo_context *context)
{
    uint32_t core = kymo_this_core();
    char *digit = context->name + sizeof "core";

    context->thread = core + 1;
    if (context->name[0] != '\0')
        return;
    __builtin_memcpy(context->name, "core ", sizeof "core ");
    if (KYMO_CORES > 10 && core >= 10) {
        *digit++ = (char)('0' + core / 10);
        core %= 10;
    }
    *digit = (char)('0' + core);
}

void kymo_port_first_hook(void)
{
}

void kymo_port_see_code(uintptr_t address)
{
    (void)address;
}
