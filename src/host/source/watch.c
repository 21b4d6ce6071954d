#include "host/source/watch.h"

#include "format/region_stream.h"
#include "host/base/files.h"
#include "host/source/mapping_guard.h"
#include "host/source/processes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* A stream of 32-bit words takes an item for each 2^32 that were lost, so the count has a limit. */
#define LOST_32_BIT_ITEMS_MAX (UINT64_C(1) << 46)

bool is_region_file(struct blob file)
{
    struct kymo_region_header header = {0};

    read_at(file.descriptor, &header, sizeof header, 0);
    return header.magic == KYMO_REGION_MAGIC && header.size == file.size &&
           header.process.pid != 0 && header.frozen.uptime == 0;
}

bool check_region_size(uint64_t size, struct diagnostics *diagnostics)
{
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);

    return size <= memory / 2 ||
           give_up(diagnostics,
                   "the region has %" PRIu64 " bytes, which is too much for this machine's memory",
                   size);
}

bool refuse_region(const struct kymo_region_header *header, size_t size,
                   struct diagnostics *diagnostics)
{
    if (header->magic == __builtin_bswap64(KYMO_REGION_MAGIC))
        return give_up(diagnostics,
                       "the region is of the other byte order, which kymo reads only as a stream "
                       "or a dump");
    if (header->magic != KYMO_REGION_MAGIC)
        return give_up(diagnostics, "it is not a region, or its program is only just starting");
    if (header->version != KYMO_REGION_VERSION)
        return give_up(diagnostics,
                       "the region is of version %" PRIu32 ", and this kymo reads version %u%s",
                       header->version, KYMO_REGION_VERSION,
                       header->version > KYMO_REGION_VERSION ? "; a newer kymo may read it" : "");
    if (header->size > size)
        return give_up(diagnostics, "the region is cut short: it has %zu of its %" PRIu64 " bytes",
                       size, header->size);
    return give_up(diagnostics, "the region's header is damaged");
}

static bool map_region(struct watch *watch, struct diagnostics *diagnostics)
{
    struct stat status;

    if (watch->descriptor < 0 || fstat(watch->descriptor, &status) != 0)
        return give_up(diagnostics, "cannot open: %s", strerror(errno));
    if ((size_t)status.st_size < sizeof(struct kymo_region_header))
        return give_up(diagnostics,
                       "the region is cut short, or its program is only just starting");

    size_t size = (size_t)status.st_size;
    struct kymo_region_header *header =
        mmap(NULL, size, PROT_READ, MAP_SHARED, watch->descriptor, 0);

    if (header == MAP_FAILED)
        return give_up_for_errno(diagnostics, "cannot map the region");
    guard_mappings();
    watch->mapping = header;
    watch->mapped_size = size;
    if (!kymo_region_open(&watch->view, header, size))
        return refuse_region(header, size, diagnostics);
    if (!check_region_size(watch->view.size, diagnostics))
        return false;
    /* Partner: kymo_publish_region. */
    return (kymo_load_acquire(&header->started.uptime) != 0 && header->frequency != 0) ||
           give_up(diagnostics, "its program had not finished starting");
}

bool watch_open(struct watch *watch, int descriptor, const char *path,
                struct diagnostics *diagnostics)
{
    struct kymo_process_identity *process = &watch->process;

    *watch = (struct watch){.descriptor = descriptor};

    bool is_mapped = map_region(watch, diagnostics);

    watch->path = format_text("%s", path);
    if (!is_mapped)
        return false;
    *process = watch->view.header->process;
    process->name[sizeof process->name - 1] = '\0';
    process->architecture[sizeof process->architecture - 1] = '\0';
    process->platform[sizeof process->platform - 1] = '\0';
    if (process->pid <= INT32_MAX && is_of_this_boot(process) && is_of_this_namespace(process))
        watch->local_pid = (pid_t)process->pid;
    watch->clock_lead_ns =
        (int64_t)((uint64_t)process->clock_offset_ns - (uint64_t)own_clock_offsets().monotonic);
    return true;
}

void watch_close(struct watch *watch)
{
    if (watch->mapping != NULL) {
        munmap(watch->mapping, watch->mapped_size);
        unguard_mappings();
    }
    if (watch->path != NULL && watch->descriptor >= 0)
        close(watch->descriptor);
    free(watch->path);
    *watch = (struct watch){0};
}

/* The lock tells in any namespace, and of no process that merely has the same pid. */
static bool is_held(const struct watch *watch)
{
    if (flock(watch->descriptor, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(watch->descriptor, LOCK_UN);
    return false;
}

static bool still_maps(const struct watch *watch)
{
    char *path = find_mapped_region(watch->local_pid);
    struct kymo_region_header other = {0};
    int descriptor = path != NULL ? open(path, O_RDONLY | O_CLOEXEC) : -1;

    if (descriptor >= 0) {
        read_at(descriptor, &other, sizeof other, 0);
        close(descriptor);
    }
    free(path);
    return other.started.uptime == watch->view.header->started.uptime;
}

enum kymo_ending watch_ending(const struct watch *watch)
{
    bool is_in_use = is_held(watch);
    struct process_status status =
        watch->local_pid != 0 ? process_status(watch->local_pid) : (struct process_status){0};

    if (kymo_load(&watch->view.header->ending) == KYMO_ENDING_CLOSED)
        return KYMO_ENDING_CLOSED;
    /* A child that no fork handler told of may hold the lock of a parent that is gone. */
    if (is_in_use && (watch->local_pid == 0 || status.start_time != 0))
        return status.is_stopped ? KYMO_ENDING_STOPPED : KYMO_ENDING_WATCHED;
    if (!status.is_alive || !kymo_is_same_start(status.start_time, watch->process.start_time))
        return KYMO_ENDING_DEAD;

    /* If it still has the region, this file is a copy, made at a time that nothing tells. */
    return still_maps(watch) ? KYMO_ENDINGS : KYMO_ENDING_REPLACED;
}

const char *ending_word(enum kymo_ending ending)
{
    static const char *const words[KYMO_ENDINGS + 1] = {
        [KYMO_ENDING_SAVED] = "running",   [KYMO_ENDING_WATCHED] = "running",
        [KYMO_ENDING_STOPPED] = "stopped", [KYMO_ENDING_CLOSED] = "exited",
        [KYMO_ENDING_DEAD] = "dead",       [KYMO_ENDING_REPLACED] = "exec",
        [KYMO_ENDINGS] = "unknown",
    };

    return words[ending];
}

static struct kymo_anchor read_clock(const struct kymo_freeze_plan *plan)
{
    return watch_clock(plan->context, plan->ending);
}

void watch_freeze(const struct watch *watch, bool leaves_out_events,
                  struct kymo_region_view *frozen)
{
    const struct kymo_freeze_plan plan = {read_clock, watch_ending(watch), leaves_out_events,
                                          watch};
    bool knows_threads =
        is_live_ending(plan.ending) && (uint64_t)watch->local_pid == watch->process.pid;

    kymo_region_freeze(&watch->view, allocate(1, watch->view.size), frozen, &plan);
    for (uint32_t i = 0; i < frozen->shape.threads; i++) {
        struct kymo_thread_entry *entry = &frozen->threads[i];

        entry->is_alive = knows_threads && !leaves_out_events && entry->stamp != 0 &&
                          has_thread(watch->local_pid, entry->id);
    }
}

static void limit_losses(const struct kymo_region_view *frozen, struct kymo_cursor *cursor)
{
    for (uint32_t i = 0; frozen->shape.word_size == 4 && i < frozen->shape.rings; i++) {
        uint64_t most = LOST_32_BIT_ITEMS_MAX / frozen->shape.rings;
        uint64_t oldest = kymo_ring_oldest(frozen, i);

        if (oldest > most && cursor->rings[i].next < oldest - most)
            cursor->rings[i].next = oldest - most;
    }
}

struct blob stream_of_frozen(const struct kymo_region_view *frozen, struct diagnostics *diagnostics)
{
    /* In memory, as it is no larger than the region, and a full disk is when one needs it. */
    struct blob stream = {memfd_create("kymo", MFD_CLOEXEC), 0};
    struct kymo_cursor *cursor = allocate(1, kymo_region_cursor_size(frozen));
    uint8_t buffer[BLOB_BUFFER_SIZE];

    kymo_region_cursor_init(frozen, cursor);
    limit_losses(frozen, cursor);
    for (ptrdiff_t size; (size = kymo_region_stream(frozen, cursor, buffer, sizeof buffer)) > 0;
         stream.size += (uint64_t)size) {
        if (stream.descriptor < 0 ||
            !write_at(stream.descriptor, buffer, (size_t)size, stream.size)) {
            give_up_for_errno(diagnostics, "cannot hold a copy of the region");
            break;
        }
    }
    free(cursor);
    return stream;
}

struct blob watch_snapshot(const struct watch *watch, bool leaves_out_events,
                           struct diagnostics *diagnostics)
{
    struct kymo_region_view frozen;

    watch_freeze(watch, leaves_out_events, &frozen);

    struct blob stream = stream_of_frozen(&frozen, diagnostics);

    free(frozen.header);
    if (mapping_was_cut())
        give_up(diagnostics, "it was cut short while being read");
    return stream;
}
