#include "host/region/watch.h"

#include "format/monotonic.h"
#include "host/proc/processes.h"
#include "host/region/frozen_stream.h"
#include "host/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/*
 * Reading a mapped file that someone has truncated raises SIGBUS. While any region is mapped, a
 * handler makes the missing pages read as zeros. Only one thread may open and close watches.
 */
static struct sigaction previous_action;
static size_t page_size;
static unsigned mapping_count;
static volatile sig_atomic_t was_truncated;

static void supply_zeros(int number, siginfo_t *fault, void *context)
{
    void *page = (void *)((uintptr_t)fault->si_addr & ~(page_size - 1));

    (void)context;
    was_truncated = true;
    if (fault->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != page) {
        sigaction(SIGBUS, &previous_action, NULL);
        raise(number);
    }
}

static void guard_mappings(void)
{
    const struct sigaction action = {.sa_sigaction = supply_zeros, .sa_flags = SA_SIGINFO};

    if (mapping_count++ != 0)
        return;
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    was_truncated = false;
    sigaction(SIGBUS, &action, &previous_action);
}

static void unguard_mappings(void)
{
    if (--mapping_count == 0)
        sigaction(SIGBUS, &previous_action, NULL);
}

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

    return size <= memory / 2 || fail_with(diagnostics,
                                           "the region has %" PRIu64
                                           " bytes, which is too much for this machine's memory",
                                           size);
}

bool refuse_region(const struct kymo_region_header *header, size_t size,
                   struct diagnostics *diagnostics)
{
    if (header->magic == __builtin_bswap64(KYMO_REGION_MAGIC))
        return fail_with(diagnostics,
                         "the region is of the other byte order, which kymo reads only as a stream "
                         "or a dump");
    if (header->magic != KYMO_REGION_MAGIC)
        return fail_with(diagnostics, "it is not a region, or its program is only just starting");
    if (!kymo_is_known_version(header->version))
        return fail_with(diagnostics,
                         "the region is of version %" PRIu32 ", and this kymo reads version %u%s",
                         header->version, KYMO_REGION_VERSION,
                         header->version > KYMO_REGION_VERSION ? "; a newer kymo may read it" : "");
    if (header->size > size)
        return fail_with(diagnostics,
                         "the region is cut short: it has %zu of its %" PRIu64 " bytes", size,
                         header->size);
    return fail_with(diagnostics, "the region's header is damaged");
}

static bool map_region(struct watch *watch, struct diagnostics *diagnostics)
{
    struct stat status;

    if (watch->descriptor < 0 || fstat(watch->descriptor, &status) != 0)
        return fail_with(diagnostics, "cannot open: %s", strerror(errno));

    uint64_t offset = watch->slot.offset;
    size_t size = watch->slot.size != 0 ? watch->slot.size : (size_t)status.st_size;

    if (size < sizeof(struct kymo_region_header) || offset + size > (uint64_t)status.st_size)
        return fail_with(diagnostics,
                         "the region is cut short, or its program is only just starting");

    struct kymo_region_header *header =
        mmap(NULL, size, PROT_READ, MAP_SHARED, watch->descriptor, (off_t)offset);

    if (header == MAP_FAILED)
        return fail_with_errno(diagnostics, "cannot map the region");
    guard_mappings();
    watch->mapping = header;
    watch->mapped_size = size;
    if (!kymo_region_open(&watch->view, header, size))
        return refuse_region(header, size, diagnostics);
    if (!check_region_size(watch->view.size, diagnostics))
        return false;
    /* Partner: kymo_publish_region. */
    return (kymo_load_acquire(&header->started.uptime) != 0 && header->frequency != 0) ||
           fail_with(diagnostics, "its program had not finished starting");
}

bool watch_open_at(struct watch *watch, int descriptor, const struct slot_place *slot,
                   const char *path, struct diagnostics *diagnostics)
{
    *watch = (struct watch){.descriptor = descriptor, .slot = *slot};

    bool is_mapped = map_region(watch, diagnostics);

    watch->path = path != NULL ? format_text("%s", path) : NULL;
    if (is_mapped)
        watch->started_uptime = watch->view.header->started.uptime;
    return is_mapped;
}

void watch_identify(struct watch *watch, const struct kymo_process_identity *identity,
                    pid_t local_pid)
{
    struct kymo_process_identity *process = &watch->process;

    *process = *identity;
    process->name[sizeof process->name - 1] = '\0';
    process->architecture[sizeof process->architecture - 1] = '\0';
    process->platform[sizeof process->platform - 1] = '\0';
    watch->local_pid = local_pid;
    watch->clock_lead_ns =
        (int64_t)((uint64_t)process->clock_offset_ns - (uint64_t)own_clock_offsets().monotonic);
}

bool watch_open(struct watch *watch, int descriptor, const char *path,
                struct diagnostics *diagnostics)
{
    if (!watch_open_at(watch, descriptor, &(struct slot_place){0}, path, diagnostics))
        return false;

    const struct kymo_process_identity process = watch->view.header->process;
    bool is_local =
        process.pid <= INT32_MAX && is_of_this_boot(&process) && is_of_this_namespace(&process);

    watch_identify(watch, &process, is_local ? (pid_t)process.pid : 0);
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
    if (watch->has_entry)
        close(watch->entry);
    free(watch->path);
    *watch = (struct watch){0};
}

/* Whether the file's owner still locks it. Unlike a pid, that works in any namespace. */
static bool is_locked(int file)
{
    if (flock(file, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(file, LOCK_UN);
    return false;
}

/* A published live state is valid only while kymo run lives. A published end stays valid. */
static enum kymo_ending published_ending(const struct watch *watch)
{
    bool is_watched = is_locked(watch->entry);
    struct run_entry entry;

    return read_run_entry(watch->entry, &entry, NULL) && entry.ending < KYMO_ENDINGS &&
                   (is_watched || !is_live_ending(entry.ending))
               ? entry.ending
               : KYMO_ENDINGS;
}

/* A slot has no file lock, since the agent makes no system call in a forked child. */
static enum kymo_ending slot_ending(const struct watch *watch)
{
    if (kymo_load(&watch->view.header->ending) == KYMO_ENDING_CLOSED)
        return KYMO_ENDING_CLOSED;
    if (watch->local_pid == 0)
        return watch->has_entry ? published_ending(watch) : KYMO_ENDING_WATCHED;

    struct process_status status = process_status(watch->local_pid);

    if (!(status.is_alive || status.has_other_threads) ||
        !kymo_is_same_start(status.start_time, watch->process.start_time))
        return KYMO_ENDING_DEAD;
    if (watch->slot.is_fork
            ? !status.is_bare_fork
            : status.program_mark != 0 && status.program_mark != watch->slot.program_mark)
        return KYMO_ENDING_REPLACED;
    return status.is_stopped ? KYMO_ENDING_STOPPED : KYMO_ENDING_WATCHED;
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
    if (watch->slot.size != 0)
        return slot_ending(watch);

    bool is_in_use = is_locked(watch->descriptor);
    struct process_status status =
        watch->local_pid != 0 ? process_status(watch->local_pid) : (struct process_status){0};

    if (kymo_load(&watch->view.header->ending) == KYMO_ENDING_CLOSED)
        return KYMO_ENDING_CLOSED;
    /* A child that was forked without the fork handlers may still hold its dead parent's lock. */
    if (is_in_use && (watch->local_pid == 0 || status.start_time != 0))
        return status.is_stopped ? KYMO_ENDING_STOPPED : KYMO_ENDING_WATCHED;
    if (!status.is_alive || !kymo_is_same_start(status.start_time, watch->process.start_time))
        return KYMO_ENDING_DEAD;

    /* If the process still maps the region, this file is a copy from an unknown time. */
    return still_maps(watch) ? KYMO_ENDINGS : KYMO_ENDING_REPLACED;
}

struct kymo_clock_note watch_time_of_day(const struct watch *watch)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (struct kymo_clock_note){.uptime_ns = monotonic_ns() + (uint64_t)watch->clock_lead_ns,
                                    .unix_ns =
                                        (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec};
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

void note_launch(const struct watch *watch, struct note_list *notes)
{
    struct run_entry entry;

    if (watch->has_entry && read_run_entry(watch->entry, &entry, NULL))
        ADD_NOTE(notes, exit, .how = KYMO_EXIT_UNKNOWN, .parent_pid = entry.parent,
                 .flags = entry.flags | KYMO_PROCESS_END_UNSEEN);
}

struct blob watch_snapshot(const struct watch *watch, bool leaves_out_events,
                           struct note_list *notes, struct diagnostics *diagnostics)
{
    struct kymo_region_view frozen;

    watch_freeze(watch, leaves_out_events, &frozen);
    note_launch(watch, notes);

    struct blob stream = frozen_stream_end(frozen_stream_begin(&frozen, diagnostics), notes);

    free(frozen.header);
    note_list_free(notes);
    if (was_truncated)
        fail_with(diagnostics, "it was cut short while being read");
    else if (watch->slot.size != 0 && watch->view.header->started.uptime != watch->started_uptime)
        fail_with(diagnostics, "its process has ended, and kymo run has let its memory go");
    return stream;
}
