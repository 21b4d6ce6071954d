#include "host/region/usage.h"

#include "format/lock_holders.h"

#include "format/monotonic.h"
#include "host/util/id_map.h"
#include "host/util/text.h"

#include <stdlib.h>
#include <string.h>

/* This many locks of a kind get a note, as do those with open waits. "(other)" has the rest. */
#define LOCKS_NOTED 100u
#define PLACES_NOTED 10u

struct open_wait {
    struct kymo_party waiter;
    struct kymo_party holder;
    uint64_t ns;
};

struct gathered_lock {
    uint64_t address;
    struct kymo_wait_sums sums;
    LIST(struct kymo_wait_place) places;
    LIST(struct open_wait) open_waits;
};

/* The locks of one kind. The first is "(other)", with the address 0. */
struct lock_set {
    LIST(struct gathered_lock) locks;
    struct id_map by_address;
};

static void add_sums(struct kymo_wait_sums *total, struct kymo_wait_sums part)
{
    total->waits += part.waits;
    total->ns += part.ns;
    total->max_ns = part.max_ns > total->max_ns ? part.max_ns : total->max_ns;
}

static struct gathered_lock *lock_at(struct lock_set *set, uint64_t address)
{
    uint32_t index = id_map_get(&set->by_address, address);

    if (index != NO_INDEX)
        return &set->locks.items[index];
    id_map_put(&set->by_address, address, set->locks.count);

    struct gathered_lock *lock = LIST_ADD(set->locks);

    lock->address = address;
    return lock;
}

static void gather_places(struct lock_set *set, const struct kymo_lock_table *table)
{
    for (uint32_t i = 0; i < KYMO_WAIT_PLACES; i++) {
        struct kymo_wait_place place;

        /* Partner: add_wait. */
        if (kymo_load_acquire(&table->places[i].code) == 0)
            continue;
        place = table->places[i];
        *LIST_ADD(lock_at(set, place.lock)->places) = place;
    }
}

/* The lock may have changed hands since the wait began. */
static struct kymo_party holder_now(const struct kymo_lock_block *block,
                                    const struct kymo_wait *wait)
{
    struct kymo_party holder = {0};

    if (!kymo_has_holder(wait->kind))
        return holder;
    if (wait->holder.thread != 0)
        holder = kymo_describe_holder(block, wait->lock, (uint32_t)wait->holder.thread);
    if (holder.code != 0)
        return holder;

    struct kymo_party found = kymo_find_holder(block, wait->lock);

    return found.thread != 0 ? found : wait->holder;
}

static void gather_open_waits(struct lock_set *set, const struct kymo_lock_block *block,
                              enum kymo_lock_kind kind, uint64_t now_ns)
{
    for (uint32_t i = 0; i < KYMO_LOCK_THREADS; i++) {
        /* Partner: begin_wait. */
        if (kymo_load(&block->thread_ids[i]) == 0 ||
            kymo_load_acquire(&block->threads[i].wait.lock) == 0)
            continue;

        struct kymo_wait wait = block->threads[i].wait;

        if (wait.kind != kind || wait.lock == 0)
            continue;

        struct gathered_lock *lock = lock_at(set, wait.lock);
        uint64_t ns = now_ns > wait.since_ns ? now_ns - wait.since_ns : 0;

        add_sums(&lock->sums, (struct kymo_wait_sums){1, ns, ns});
        *LIST_ADD(lock->open_waits) =
            (struct open_wait){kymo_party_at(block, i, wait.code), holder_now(block, &wait), ns};
    }
}

static int longest_lock_first(const void *left, const void *right)
{
    const struct gathered_lock *a = left;
    const struct gathered_lock *b = right;

    return RISING(b->sums.ns, a->sums.ns);
}

static int longest_place_first(const void *left, const void *right)
{
    const struct kymo_wait_place *a = left;
    const struct kymo_wait_place *b = right;

    return RISING(b->sums.ns, a->sums.ns);
}

static void note_waits(struct note_list *list, struct kymo_lock_waits_note note,
                       const struct kymo_party *waiter, const struct kymo_party *holder)
{
    note.waiter_thread = waiter->thread;
    note.waiter_code = waiter->code;
    note.waiter_name = kymo_text_of(waiter->name, sizeof waiter->name);
    note.holder_thread = holder->thread;
    note.holder_code = holder->code;
    note.holder_name = kymo_text_of(holder->name, sizeof holder->name);
    ADD_STRUCT(list, lock_waits, &note);
}

static void note_lock(struct note_list *list, enum kymo_lock_kind kind, struct gathered_lock *lock)
{
    if (lock->sums.waits == 0)
        return;
    ADD_NOTE(list, lock, .lock_kind = kind, .address = lock->address, .waits = lock->sums.waits,
             .wait_ns = lock->sums.ns, .max_wait_ns = lock->sums.max_ns);
    sort_items(lock->places.items, lock->places.count, sizeof *lock->places.items,
               longest_place_first);
    for (size_t i = 0; i < lock->places.count && i < PLACES_NOTED; i++) {
        const struct kymo_wait_place *place = &lock->places.items[i];

        note_waits(list,
                   (struct kymo_lock_waits_note){.lock_kind = kind,
                                                 .address = lock->address,
                                                 .waits = place->sums.waits,
                                                 .wait_ns = place->sums.ns},
                   &(struct kymo_party){.code = place->code}, &place->holder);
    }
    for (size_t i = 0; i < lock->open_waits.count; i++) {
        const struct open_wait *wait = &lock->open_waits.items[i];

        note_waits(
            list,
            (struct kymo_lock_waits_note){
                .lock_kind = kind, .address = lock->address, .waits = 1, .wait_ns = wait->ns},
            &wait->waiter, &wait->holder);
    }
}

static void note_locks(struct note_list *list, const struct kymo_lock_block *block,
                       enum kymo_lock_kind kind, uint64_t now_ns)
{
    const struct kymo_lock_table *table = &block->tables[kind];
    struct lock_set set = {0};

    lock_at(&set, 0)->sums = table->other;
    for (uint32_t i = 0; i < KYMO_LOCK_ROWS; i++) {
        struct kymo_lock_row row = table->rows[i];

        if (row.key != 0)
            add_sums(&lock_at(&set, row.key)->sums, row.sums);
    }
    gather_places(&set, table);
    gather_open_waits(&set, block, kind, now_ns);

    struct gathered_lock *locks = set.locks.items;

    sort_items(locks + 1, set.locks.count - 1, sizeof *locks, longest_lock_first);
    /* Go backwards, so that "(other)" is complete before it is written. */
    for (size_t i = set.locks.count; i-- > 0;) {
        if (i <= LOCKS_NOTED || locks[i].open_waits.count != 0)
            note_lock(list, kind, &locks[i]);
        else
            add_sums(&locks[0].sums, locks[i].sums);
        free(locks[i].places.items);
        free(locks[i].open_waits.items);
    }
    free(locks);
    id_map_free(&set.by_address);
}

static void note_counts(struct note_list *list, enum kymo_event_class event_class,
                        const struct kymo_count_block *block)
{
    struct kymo_usage_note note = {.event_class = event_class};

    for (uint32_t i = 0; i < KYMO_COUNT_STRIPES; i++) {
        /* Partner: add_count. */
        for (uint32_t which = 0; which < KYMO_COUNTS; which++)
            note.counts[which] += kymo_load_64(&block->stripes[i].counts[which]);
    }
    ADD_STRUCT(list, usage, &note);
}

void add_usage_notes(struct note_list *list, enum kymo_event_class event_class, const void *block,
                     size_t size, const struct watch *watch)
{
    if (event_class != KYMO_LOCK_EVENTS && size >= sizeof(struct kymo_count_block))
        note_counts(list, event_class, block);
    if (event_class != KYMO_LOCK_EVENTS || size < sizeof(struct kymo_lock_block))
        return;

    uint64_t now_ns = monotonic_ns() + (uint64_t)watch->clock_lead_ns;

    ADD_NOTE(list, usage, .event_class = event_class);
    for (enum kymo_lock_kind kind = 0; kind < KYMO_LOCK_KINDS; kind++)
        note_locks(list, block, kind, now_ns);
}
