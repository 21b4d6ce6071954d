/* Every access is relaxed, as each sum stands alone, but for the one that publishes a place. */
#include "agent/events/lock_sums.h"

#include "format/shared_memory.h"

/* Shorter waits may fill only half of a table, which leaves room for those that matter. */
#define LONG_WAIT_NS 1000000u

/* Rows that each begin with their key. */
struct hash_table {
    void *rows;
    size_t row_size;
    uint32_t count;
    uint32_t *used;
};

#define HASH_TABLE(rows, used)                                                                     \
    (struct hash_table)                                                                            \
    {                                                                                              \
        rows, sizeof(rows)[0], sizeof(rows) / sizeof(rows)[0], used                                \
    }

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 32;
}

/* Finds the key's row, or takes a free one for it. NULL if there is no room. */
static void *row_of(struct hash_table table, uint64_t key, uint64_t ns)
{
    uint32_t room = ns >= LONG_WAIT_NS ? table.count / 8 * 7 : table.count / 2;
    uint64_t hash = mix(0, key);

    for (uint32_t i = 0; i < table.count; i++) {
        uint64_t *row = (void *)((char *)table.rows + (hash + i) % table.count * table.row_size);
        uint64_t found = kymo_load(row);

        if (found == 0 && kymo_load(table.used) >= room)
            return NULL;
        if (found == 0 && __atomic_compare_exchange_n(row, &found, key, false, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
            __atomic_fetch_add(table.used, 1, __ATOMIC_RELAXED);
            return row;
        }
        if (found == key)
            return row;
    }
    return NULL;
}

static void add_to(struct kymo_wait_sums *sums, uint64_t ns)
{
    uint64_t longest = kymo_load(&sums->max_ns);

    __atomic_fetch_add(&sums->waits, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&sums->ns, ns, __ATOMIC_RELAXED);
    while (ns > longest && !__atomic_compare_exchange_n(&sums->max_ns, &longest, ns, true,
                                                        __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        continue;
}

void add_wait(struct kymo_lock_block *block, const struct kymo_wait *wait, uint64_t ns)
{
    struct kymo_lock_table *table = &block->tables[wait->kind % KYMO_LOCK_KINDS];
    struct kymo_lock_row *row = row_of(HASH_TABLE(table->rows, &table->rows_used), wait->lock, ns);
    uint64_t lock = row != NULL ? wait->lock : 0;
    uint64_t key = mix(mix(mix(mix(0, lock), wait->code), wait->holder.thread), wait->holder.code);
    struct kymo_wait_place *place =
        row_of(HASH_TABLE(table->places, &table->places_used), key | 1, ns);

    add_to(row != NULL ? &row->sums : &table->other, ns);
    if (place == NULL)
        return;
    /* The holder is copied each time, since it may have a new name. */
    kymo_copy_shared(&place->holder, &wait->holder, sizeof place->holder);
    kymo_store(&place->lock, lock);
    /* Partner: gather_places. */
    kymo_store_release(&place->code, wait->code);
    add_to(&place->sums, ns);
}
