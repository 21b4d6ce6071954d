/* The inline half of core/port.h, and what core/masked_ring.h needs. */
#ifndef KYMO_PORT_FIRMWARE_INLINE_H
#define KYMO_PORT_FIRMWARE_INLINE_H

/* Whether kymo_tick counts the wraps. */
#if defined(KYMO_WIDE_COUNTER)
#define KYMO_COUNTS_WRAPS 0
#define KYMO_READ_COUNTER() KYMO_WIDE_COUNTER()
#else
#define KYMO_COUNTS_WRAPS (KYMO_COUNTER_BITS < 64)
#define KYMO_READ_COUNTER() KYMO_COUNTER()
#endif

#define KYMO_COUNTER_MASK (UINT64_MAX >> (KYMO_COUNTS_WRAPS ? 64 - KYMO_COUNTER_BITS : 0))

#if KYMO_COUNTS_WRAPS && KYMO_COUNTER_BITS <= 32
typedef uint32_t kymo_port_ticks;
#else
typedef uint64_t kymo_port_ticks;
#endif

#define KYMO_LEAST_(a, b) ((a) < (b) ? (a) : (b))

/* An event this long after its ring's anchor needs a new one: 0.1 s, and well under 22 bits. */
#define KYMO_ANCHOR_TICKS ((uint32_t)KYMO_LEAST_((KYMO_COUNTER_HZ) / 10, 3 << 20))

/*
 * A window lasts at most a quarter of a wrap, so that even a late tick closes it before the counter
 * comes round.
 */
#define KYMO_WINDOW_TICKS ((uint32_t)KYMO_LEAST_(KYMO_COUNTER_MASK / 4, KYMO_ANCHOR_TICKS))

/* No reader needs these, so they are not in the region. */
extern struct kymo_static_tables {
    struct kymo_task_slot tasks[KYMO_TASK_SLOTS];
    struct kymo_context contexts[KYMO_CORES];
    uint16_t cell_index[KYMO_EXECUTOR_SLOTS * KYMO_NODE_SLOTS];
} kymo_tables;

extern struct kymo_node_entry kymo_node_entries[KYMO_NODE_SLOTS];

/* The fields of the recorder that never change. Each use folds, so it takes no memory. */
static const struct kymo_recorder kymo_fixed_recorder = {
    .tasks = kymo_tables.tasks,
    .nodes = kymo_node_entries,
    .cell_index = kymo_tables.cell_index,
    .task_mask = KYMO_TASK_SLOTS - 1,
    .node_capacity = KYMO_NODE_SLOTS,
    .long_ticks = KYMO_LONG_TICKS(KYMO_COUNTER_HZ),
    .stall_ticks = KYMO_STALL_TICKS(KYMO_COUNTER_HZ),
    .tick_units = KYMO_TICK_UNITS(KYMO_COUNTER_HZ),
    .frequency = KYMO_COUNTER_HZ,
};

bool kymo_swap_locked(uint32_t *word, uint32_t expected, uint32_t desired);
uint32_t kymo_add_locked(uint32_t *word, uint32_t amount);
void kymo_add_masked(uint64_t *sum, uint64_t amount);

KYMO_HOT uint32_t kymo_this_core(void)
{
    return (uint32_t)(KYMO_CORE_ID());
}

KYMO_HOT struct kymo_context *kymo_port_context(void)
{
    return &kymo_tables.contexts[kymo_this_core()];
}

/* Returns the ticks since a moment that is less than a wrap ago. */
KYMO_HOT kymo_port_ticks kymo_port_ticks_since(uint64_t moment)
{
    return ((kymo_port_ticks)(KYMO_READ_COUNTER()) - (kymo_port_ticks)moment) &
           (kymo_port_ticks)KYMO_COUNTER_MASK;
}

KYMO_HOT uint64_t kymo_port_counter(void)
{
    return kymo_read_counter();
}

/* Called first at an interrupt's entry, which may be the only sign that SysTick has wrapped. */
KYMO_HOT void kymo_port_enter_interrupt(void)
{
#ifdef KYMO_SYSTICK_HZ
    kymo_read_systick(KYMO_BY_ENTRY);
#endif
}

/* kymo_start has named and logged every core, and there is one image of code. */

KYMO_HOT void kymo_port_first_hook(void)
{
}

KYMO_HOT void kymo_port_identify(struct kymo_context *context)
{
    (void)context;
}

KYMO_HOT void kymo_port_see_code(uintptr_t address)
{
    (void)address;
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
    kymo_add_masked(sum, amount);
}

#endif
