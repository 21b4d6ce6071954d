#include "snapshot.h"

#include <kymo/fetch.h>

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

struct kymo_snapshot *kymo_map_snapshot(const struct kymo_recorder *recorder)
{
    size_t size = sizeof(struct kymo_snapshot) + recorder->view.size;
    struct kymo_snapshot *snapshot = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (snapshot == MAP_FAILED)
        return NULL;
    snapshot->mapped_size = size;
    return snapshot;
}

bool kymo_snapshot_fits(const struct kymo_snapshot *snapshot, const struct kymo_recorder *recorder)
{
    return snapshot != NULL && snapshot->mapped_size >= sizeof *snapshot + recorder->view.size;
}

/* A function that a live thread has not left is still running; one in a dead thread is not. */
static void mark_live_threads(const struct kymo_region_view *frozen)
{
    pid_t process = getpid();

    for (uint32_t i = 0; i < frozen->shape.threads; i++) {
        struct kymo_thread_entry *entry = &frozen->threads[i];

        entry->is_alive = entry->stamp != 0 && syscall(SYS_tgkill, process, entry->id, 0) == 0;
    }
}

static struct kymo_anchor read_clock(const struct kymo_freeze_plan *plan)
{
    (void)plan;
    return kymo_port_clock();
}

int kymo_take_snapshot(struct kymo_snapshot *snapshot, const struct kymo_recorder *recorder,
                       enum kymo_ending ending)
{
    const struct kymo_freeze_plan plan = {.read_clock = read_clock, .ending = ending};
    uint32_t generation = kymo_load(&recorder->generation);

    if (!kymo_region_freeze(&recorder->view, snapshot->region, &snapshot->frozen, &plan))
        return -EIO;
    /* A stop meanwhile may have emptied the rings under the copy. */
    if (kymo_running() != recorder || kymo_load(&recorder->generation) != generation)
        return -ENODATA;
    mark_live_threads(&snapshot->frozen);
    return 0;
}

static struct kymo_cursor *new_cursor(struct kymo_snapshot *snapshot, uint64_t most_items)
{
    struct kymo_cursor *cursor = (struct kymo_cursor *)snapshot->cursor;

    kymo_region_cursor_init(&snapshot->frozen, cursor);
    kymo_region_cursor_bound(&snapshot->frozen, cursor, most_items);
    return cursor;
}

static int write_stream(struct kymo_snapshot *snapshot)
{
    struct kymo_cursor *cursor = new_cursor(snapshot, UINT64_MAX);
    int result = 0;

    while (result == 0) {
        ptrdiff_t size = kymo_region_stream(&snapshot->frozen, cursor, snapshot->buffer,
                                            sizeof snapshot->buffer);

        if (size <= 0)
            return size == 0 ? 0 : -ENOBUFS;
        result = kymo_output_write(&snapshot->file, snapshot->buffer, (size_t)size);
    }
    return result;
}

int kymo_save_snapshot(struct kymo_snapshot *snapshot, const char *path)
{
    int result = kymo_output_open(&snapshot->file, path);

    return result != 0 ? result : kymo_output_close(&snapshot->file, write_stream(snapshot));
}

int kymo_dump_snapshot(struct kymo_snapshot *snapshot, size_t format, uint64_t most_items,
                       kymo_write_function *write, void *context)
{
    snapshot->dumper = (struct kymo_dumper){
        .view = &snapshot->frozen,
        .cursor = new_cursor(snapshot, most_items),
        .buffer = snapshot->buffer,
        /* Short blocks, since a line that is lost costs its whole block. */
        .buffer_size = KYMO_FETCH_MIN,
        .deflater = format == KYMO_DUMP_ZLIB ? &snapshot->deflater : NULL,
        .write = write,
        .context = context,
    };
    return kymo_write_dump(&snapshot->dumper);
}
