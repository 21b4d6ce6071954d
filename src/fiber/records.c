#include "fiber/records.h"

#include "fiber/group.h"

#include <sys/mman.h>

#define SLAB_SIZE ((size_t)256 << 10)

struct slab {
    /* The link in the list of slabs that have a free record. */
    struct link link;
    /* The records that have been freed, linked by their `next`. */
    struct kymo_fiber *free;
    size_t in_use;
    size_t ever_used;
    struct kymo_fiber records[];
};

#define SLAB_RECORDS ((SLAB_SIZE - sizeof(struct slab)) / sizeof(struct kymo_fiber))

static spinlock lock;
static struct list with_room;

static struct kymo_fiber *take_from_slab(void)
{
    spin_lock(&lock);
    if (with_room.first == NULL) {
        spin_unlock(&lock);

        struct slab *new =
            mmap(NULL, SLAB_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

        if (new == MAP_FAILED)
            return NULL;
        spin_lock(&lock);
        list_append(&with_room, &new->link);
    }

    struct slab *slab = OWNER_OF(with_room.first, struct slab, link);
    struct kymo_fiber *record = slab->free != NULL ? slab->free : &slab->records[slab->ever_used++];

    slab->free = record->next;
    record->slab = slab;
    if (++slab->in_use == SLAB_RECORDS)
        list_remove(&with_room, &slab->link);
    spin_unlock(&lock);
    return record;
}

static void give_to_slab(struct kymo_fiber *record)
{
    struct slab *slab = record->slab;

    spin_lock(&lock);
    if (slab->in_use-- == SLAB_RECORDS)
        list_append(&with_room, &slab->link);
    record->next = slab->free;
    slab->free = record;

    /* The last slab stays, so that spawning one fiber after another maps nothing. */
    bool is_spare = slab->in_use == 0 && with_room.first->next != NULL;

    if (is_spare)
        list_remove(&with_room, &slab->link);
    spin_unlock(&lock);
    if (is_spare && munmap(slab, SLAB_SIZE) != 0)
        madvise(slab, SLAB_SIZE, MADV_DONTNEED);
}

struct kymo_fiber *kymo_take_record(void)
{
    struct group *group = kymo_own_group;
    struct kymo_fiber *record = group != NULL ? group->spare_record : NULL;

    if (record == NULL)
        return take_from_slab();
    group->spare_record = NULL;
    return record;
}

void kymo_free_record(struct kymo_fiber *record)
{
    struct group *group = kymo_own_group;

    record->magic = 0;
    if (group != NULL && group->spare_record == NULL)
        group->spare_record = record;
    else
        give_to_slab(record);
}

void kymo_free_spare_record(void)
{
    if (kymo_own_group->spare_record != NULL)
        give_to_slab(kymo_own_group->spare_record);
    kymo_own_group->spare_record = NULL;
}
