/* The inline half of core/port.h: a ring for each core, written with interrupts masked. */
#ifndef KYMO_PORT_FIRMWARE_INLINE_H
#define KYMO_PORT_FIRMWARE_INLINE_H

#include "port/firmware/region.h"

extern struct kymo_context kymo_contexts[KYMO_CORES];

uint64_t kymo_read_counter(void);
bool kymo_swap_locked(uint32_t *word, uint32_t expected, uint32_t desired);
uint32_t kymo_add_locked(uint32_t *word, uint32_t amount);

KYMO_HOT uint32_t kymo_this_core(void)
{
    return (uint32_t)(KYMO_CORE_ID());
}

KYMO_HOT struct kymo_context *kymo_port_context(void)
{
    return &kymo_contexts[kymo_this_core()];
}

KYMO_HOT uint64_t kymo_port_counter(void)
{
    return kymo_read_counter();
}

KYMO_HOT bool kymo_port_try_claim(struct kymo_recorder *recorder, struct kymo_claim *claim)
{
    (void)recorder;
    (void)claim;
    return false;
}

KYMO_HOT bool kymo_port_commit_one(const struct kymo_recorder *recorder,
                                   const struct kymo_claim *claim, kymo_event event, uintptr_t data)
{
    (void)recorder, (void)claim, (void)event, (void)data;
    return false;
}

KYMO_HOT bool kymo_port_commit_few(const struct kymo_recorder *recorder,
                                   const struct kymo_claim *claim, const struct kymo_item items[4],
                                   uint32_t count)
{
    (void)recorder, (void)claim, (void)items, (void)count;
    return false;
}

KYMO_HOT void kymo_port_abandon(const struct kymo_claim *claim)
{
    (void)claim;
}

KYMO_HOT bool kymo_port_swap(uint32_t *word, uint32_t expected, uint32_t desired)
{
#if KYMO_HAS_ATOMICS
    return __atomic_compare_exchange_n(word, &expected, desired, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
#else
    return kymo_swap_locked(word, expected, desired);
#endif
}

KYMO_HOT uint32_t kymo_port_add(uint32_t *word, uint32_t amount)
{
#if KYMO_HAS_ATOMICS
    return __atomic_fetch_add(word, amount, __ATOMIC_SEQ_CST);
#else
    return kymo_add_locked(word, amount);
#endif
}

KYMO_HOT void kymo_port_add_local(uint64_t *sum, uint64_t amount)
{
    kymo_port_hold hold = kymo_mask_interrupts();

    kymo_store_64(sum, *sum + amount);
    kymo_restore_interrupts(hold);
}

#endif
