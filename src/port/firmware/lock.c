/*
 * The lock between cores. It is Burns and Lamport's, which needs only loads and stores, so it
 * serves a pair of M0s too. A core that has it may take it again.
 */
#include "core/recorder.h"

/* How many times each core holds the lock, or 1 while it tries for it. Partner of all: acquire. */
static uint32_t wants[KYMO_CORES];

static void set_wants(uint32_t core, uint32_t times)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
    kymo_store(&wants[core], times);
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

static void wait_for(uint32_t core)
{
    while (kymo_load_acquire(&wants[core]) != 0)
        continue;
}

/* Gives way to the cores with lower numbers, and waits for those with higher ones to do so. */
static void acquire(uint32_t core)
{
    set_wants(core, 1);
    for (uint32_t other = 0; other < core;) {
        if (kymo_load_acquire(&wants[other]) == 0) {
            other++;
            continue;
        }
        set_wants(core, 0);
        wait_for(other);
        set_wants(core, 1);
        other = 0;
    }
    for (uint32_t other = core + 1; other < KYMO_CORES; other++)
        wait_for(other);
}

void kymo_port_lock(kymo_port_hold *hold)
{
    *hold = kymo_mask_interrupts();
    if (KYMO_CORES == 1)
        return;

    uint32_t core = kymo_this_core();

    if (wants[core] == 0)
        acquire(core);
    else
        set_wants(core, wants[core] + 1);
}

void kymo_port_unlock(const kymo_port_hold *hold)
{
    if (KYMO_CORES > 1)
        set_wants(kymo_this_core(), wants[kymo_this_core()] - 1);
    kymo_restore_interrupts(*hold);
}

bool kymo_swap_locked(uint32_t *word, uint32_t expected, uint32_t desired)
{
    kymo_port_hold hold;

    kymo_port_lock(&hold);

    bool is_expected = kymo_load(word) == expected;

    if (is_expected)
        kymo_store(word, desired);
    kymo_port_unlock(&hold);
    return is_expected;
}

uint32_t kymo_add_locked(uint32_t *word, uint32_t amount)
{
    kymo_port_hold hold;

    kymo_port_lock(&hold);

    uint32_t before = kymo_load(word);

    kymo_store(word, before + amount);
    kymo_port_unlock(&hold);
    return before;
}

void kymo_add_masked(uint64_t *sum, uint64_t amount)
{
    kymo_port_hold hold = kymo_mask_interrupts();

    kymo_store_64(sum, *sum + amount);
    kymo_restore_interrupts(hold);
}

void kymo_port_store_local(uint64_t *target, uint64_t value)
{
    kymo_port_hold hold = kymo_mask_interrupts();

    kymo_store_64(target, value);
    kymo_restore_interrupts(hold);
}
