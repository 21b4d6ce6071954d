#include "core/recorder.h"
#include "format/region_read.h"
#include "format/region_stream.h"
#include "modules.h"
#include "output_file.h"

#include <kymo/kymo.h>

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Mapped and not on the stack or the heap, so that a signal handler can save. */
struct workspace {
    struct kymo_output_file file;
    struct kymo_region_view frozen;
    uint64_t cursor[KYMO_CURSOR_SIZE_MAX / 8];
    uint8_t buffer[256 << 10];
    _Alignas(128) uint8_t region[];
};

static int write_stream(struct workspace *work)
{
    struct kymo_cursor *cursor = (struct kymo_cursor *)work->cursor;
    int result = 0;

    kymo_region_cursor_init(&work->frozen, cursor);
    while (result == 0) {
        ptrdiff_t size =
            kymo_region_stream(&work->frozen, cursor, work->buffer, sizeof work->buffer);

        if (size <= 0)
            return size == 0 ? 0 : -ENOBUFS;
        result = kymo_output_write(&work->file, work->buffer, (size_t)size);
    }
    return result;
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

static int save_with(struct workspace *work, const struct kymo_recorder *recorder, const char *path)
{
    uint32_t generation = kymo_load(&recorder->generation);

    kymo_scan_modules();
    /* A copy first: writers would overtake a reader that waits for the disk. */
    if (!kymo_region_freeze(
            &recorder->view, work->region, &work->frozen,
            &(struct kymo_freeze_plan){.read_clock = read_clock, .ending = KYMO_ENDING_SAVED}))
        return -EIO;
    /* A stop meanwhile may have emptied the rings under the copy. */
    if (kymo_running() != recorder || kymo_load(&recorder->generation) != generation)
        return -ENODATA;

    mark_live_threads(&work->frozen);

    int result = kymo_output_open(&work->file, path);

    return result != 0 ? result : kymo_output_close(&work->file, write_stream(work));
}

int kymo_save(const char *path)
{
    const struct kymo_recorder *recorder = kymo_running();

    if (path == NULL || path[0] == '\0')
        return -EINVAL;
    if (recorder == NULL)
        return -ENODATA;

    int saved_errno = errno;
    int result = -ENOMEM;
    size_t size = sizeof(struct workspace) + recorder->view.size;
    struct workspace *work = mmap(NULL, size, PROT_READ | PROT_WRITE,
                                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (work != MAP_FAILED) {
        int cancel_state;

        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
        result = save_with(work, recorder, path);
        munmap(work, size);
        pthread_setcancelstate(cancel_state, NULL);
    }
    errno = saved_errno;
    return result;
}
