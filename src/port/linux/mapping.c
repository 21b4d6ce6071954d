#include "mapping.h"

#include "identity.h"
#include "process.h"
#include "region_file.h"

#include <string.h>
#include <sys/mman.h>

static uint8_t *map_private(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    return memory != MAP_FAILED ? memory : NULL;
}

struct kymo_recorder *kymo_map_recorder(const struct kymo_capacity *capacity)
{
    size_t front =
        (sizeof(struct kymo_recorder) + kymo_tables_size(capacity) + KYMO_PORT_PAGE - 1) &
        ~(size_t)(KYMO_PORT_PAGE - 1);
    size_t size = front + (size_t)kymo_region_size(&capacity->region);
    uint8_t *memory = map_private(size);
    struct kymo_recorder *recorder = (struct kymo_recorder *)memory;

    if (memory == NULL || kymo_recorder_init(recorder, recorder + 1, memory + front, capacity))
        return recorder;
    munmap(memory, size);
    return NULL;
}

static bool take_place(const struct kymo_region_view *view, void *next)
{
    if (mremap(next, view->size, view->size, MREMAP_MAYMOVE | MREMAP_FIXED, view->header) !=
        MAP_FAILED)
        return true;
    munmap(next, view->size);
    return false;
}

bool kymo_renew_region(const struct kymo_recorder *recorder)
{
    void *next = map_private(recorder->view.size);

    if (next == NULL)
        return false;
    kymo_recorder_renew(recorder, next);
    return take_place(&recorder->view, next);
}

void kymo_publish_region(const struct kymo_recorder *recorder)
{
    struct kymo_region_header *header = recorder->view.header;

    kymo_describe_process(&header->process);
    /* The first hook may be called by the child of a vfork. */
    header->process.pid = (uint64_t)kymo_process_id();

    struct kymo_region_header *next = kymo_map_region_file(recorder->view.size, &header->process);

    if (next == NULL)
        return;
    kymo_recorder_renew(recorder, next);
    next->process = header->process;
    next->counter_kind = header->counter_kind;
    next->counter_shift = header->counter_shift;
    memcpy(next->holdups, header->holdups, sizeof next->holdups);
    kymo_copy_shared(next->shortfalls, header->shortfalls, sizeof next->shortfalls);
    next->started.counter = header->started.counter;
    /* Partner: a reader in another process, for which this makes the header complete. */
    kymo_store_release(&next->started.uptime, header->started.uptime);
    if (!take_place(&recorder->view, next))
        kymo_remove_region_file();
}
