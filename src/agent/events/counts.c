#include "agent/events/counts.h"

/* Other libraries' constructors may call before this one's has run. */
static uint64_t early_counts[KYMO_COUNTS];
static enum kymo_event_class own_class;
static bool is_shared;

void share_counts(enum kymo_event_class event_class)
{
    own_class = event_class;
    kymo_agent_share(event_class);
    /* Partner: add_count. */
    kymo_store_release(&is_shared, true);
    for (unsigned i = 0; i < KYMO_COUNTS; i++)
        add_count(i, kymo_load(&early_counts[i]));
}

void add_count(unsigned which, uint64_t amount)
{
    static uint32_t threads;
    static PER_THREAD uint32_t number;
    struct kymo_count_block *shared =
        kymo_load_acquire(&is_shared) ? kymo_agent_sums(own_class) : NULL;

    if (number == 0)
        number = __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);

    uint64_t *counts =
        shared != NULL ? shared->stripes[number % KYMO_COUNT_STRIPES].counts : early_counts;

    /* Relaxed, as each count stands alone. Partner: add_usage_notes. */
    __atomic_fetch_add(&counts[which], amount, __ATOMIC_RELAXED);
}
