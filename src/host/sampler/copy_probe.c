/* Copies a thread's stack through /proc: once if it sleeps, and twice if it runs. */
#include "host/sampler/probe.h"

#include "format/fiber_figures.h"
#include "format/monotonic.h"
#include "host/proc/processes.h"
#include "host/util/seccomp.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Only so much is copied, from the outermost frame inwards. */
#define COPIED_BYTES_MAX (512u << 10)
#define PAGE_BYTES 4096u

/* What later probes copy beyond the part that has ever been used. */
#define GROWTH_BYTES (64u << 10)

enum probe_result copy_sleeping_thread(struct thread_id id, int memory, struct kernel_entry *call,
                                       struct thread_copy *copy)
{
    uint64_t turns = read_schedule(id).turns;
    struct kernel_entry entry;
    struct kernel_entry after;
    enum entry_result found = find_kernel_entry(id, &entry);

    if (found != ENTRY_FOUND)
        return found == ENTRY_HIDDEN ? PROBE_MISSED : PROBE_PENDING;

    /* This is one read, which ends where the mapping does. */
    ssize_t size = pread(memory, copy->stack, sizeof copy->stack, (off_t)entry.stack_pointer);

    copy->stack_size = size > 0 ? (size_t)size : 0;
    copy->taken_ns = monotonic_ns();
    copy->registers = (struct registers){.pc = entry.pc};
    set_register(&copy->registers, own_machine()->stack_register, entry.stack_pointer);
    *call = entry;

    /* A thread that was woken meanwhile, but has had no processor yet, has not changed. */
    bool is_unchanged = turns != 0 ? read_schedule(id).turns == turns
                                   : find_kernel_entry(id, &after) == ENTRY_FOUND &&
                                         memcmp(&entry, &after, sizeof entry) == 0;

    return is_unchanged ? PROBE_TAKEN : PROBE_PENDING;
}

struct copy_probe {
    struct thread_id id;
    int memory;
    /* Room for both copies. */
    uint64_t *words;
    struct stack_copies copies;
};

/* A read that sleeps for longer than this has waited for a system call. */
#define LOCK_WAIT_NS 1000000u
#define SHORT_SLICE_NS 100000u

struct read_start {
    uint64_t ns;
    long sleeps;
};

static struct read_start start_read(void)
{
    struct rusage usage = {0};

    getrusage(RUSAGE_THREAD, &usage);
    return (struct read_start){monotonic_ns(), usage.ru_nvcsw};
}

/*
 * A call such as fork locks the memory map, so a read waits until the call is almost over. That
 * one copy still shows who made the call, while a later one would show the code after it.
 */
static void finish_read(struct stack_copies *copies, struct read_start start)
{
    struct read_start end = start_read();

    copies->taken_ns = start.ns;
    if (end.sleeps != start.sleeps && end.ns - start.ns > LOCK_WAIT_NS)
        copies->waited_ns = end.ns - start.ns;
}

void shorten_time_slice(void)
{
    /* This is the kernel's struct sched_attr, whose header clashes with libc's. */
    struct {
        uint32_t size;
        uint32_t policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t runtime_ns;
        uint64_t unused[2];
    } attributes = {0};

    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0 ||
        attributes.policy != SCHED_OTHER)
        return;
    attributes.runtime_ns = SHORT_SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/* A guard need not be a mapping of its own, so the stack begins after what cannot be read. */
static uint64_t copy_readable_part(int memory, struct stack_bounds bounds, uint64_t *words)
{
    uint64_t start = bounds.start;

    while (start < bounds.end) {
        ssize_t size = pread(memory, words, bounds.end - start, (off_t)start);

        if (size == (ssize_t)(bounds.end - start))
            return start;
        start = ((start + (uint64_t)(size > 0 ? size : 0)) | (PAGE_BYTES - 1)) + 1;
    }
    return bounds.end;
}

struct copy_probe *copy_probe_open(struct thread_id id, struct stack_bounds *bounds)
{
    int memory = open_thread_file(id, "mem");

    if (memory < 0)
        return NULL;
    if (bounds->end - bounds->start > COPIED_BYTES_MAX)
        bounds->start = bounds->end - COPIED_BYTES_MAX;

    struct copy_probe *probe = allocate(1, sizeof *probe);
    uint64_t *words = allocate(2, bounds->end - bounds->start);
    struct read_start read = start_read();
    uint64_t start = copy_readable_part(memory, *bounds, words);
    size_t count = (bounds->end - start) / 8;
    size_t unused = 0;

    while (unused < count && words[unused] == 0)
        unused++;
    bounds->start = start + (8 * unused > GROWTH_BYTES ? 8 * unused - GROWTH_BYTES : 0);
    *probe = (struct copy_probe){
        id,
        memory,
        words,
        {.start = start + 8 * unused, count - unused, words + unused, words + count}};
    finish_read(&probe->copies, read);
    if (probe->copies.waited_ns != 0)
        probe->copies.after = words + unused;
    return probe;
}

bool copy_probe_has_waited(const struct copy_probe *probe)
{
    return probe != NULL && probe->copies.waited_ns != 0;
}

enum probe_result copy_probe_take(struct copy_probe *probe, bool is_last_try,
                                  struct stack_copies *copies)
{
    size_t size = 8 * probe->copies.count;

    *copies = probe->copies;
    if (copies->waited_ns == 0) {
        struct read_start read = start_read();

        if (pread(probe->memory, copies->after, size, (off_t)copies->start) != (ssize_t)size)
            return PROBE_MISSED;
        finish_read(copies, read);
    }
    if (copies->waited_ns != 0) {
        copies->before = copies->after;
        return PROBE_TAKEN;
    }
    copies->taken_ns = monotonic_ns();
    if (!is_last_try && memcmp(copies->before, copies->after, size) == 0)
        return PROBE_PENDING;
    /* The stack of a wait is not to pass for that of computing. */
    return find_kernel_entry(probe->id, &(struct kernel_entry){0}) == ENTRY_IS_RUNNABLE
               ? PROBE_TAKEN
               : PROBE_MISSED;
}

void copy_probe_close(struct copy_probe *probe)
{
    if (probe == NULL)
        return;
    close(probe->memory);
    free(probe->words);
    free(probe);
}

/* How far below a thread's descriptor its thread-local variables are looked for. */
#define THREAD_LOCAL_BYTES (64u << 10)
#define CHUNK_BYTES 4096u

/*
 * glibc tells the kernel of a list in each thread's descriptor. That lies just above the
 * thread-local variables, and for all threads but the first, those lie just above the stack.
 */
static uint64_t find_descriptor(pid_t thread)
{
    void *list = NULL;

    syscall(SYS_get_robust_list, thread, &list, &(size_t){0});
    return (uintptr_t)list;
}

static void try_own_descriptor(void)
{
    find_descriptor(0);
}

bool may_get_robust_list(void)
{
    return survives_seccomp(try_own_descriptor);
}

/* The kernel maps twice the first for a program's stack, and no thread's is under the second. */
#define FIRST_STACK_TOP_BYTES (64u << 10)
#define THREAD_STACK_TOP_BYTES (16u << 10)

struct stack_bounds guess_stack_top(struct thread_id id, bool asks_kernel)
{
    bool is_first = id.thread == id.process;
    uint64_t size = is_first ? FIRST_STACK_TOP_BYTES : THREAD_STACK_TOP_BYTES;
    uint64_t end = is_first      ? process_status(id.process).stack_start
                   : asks_kernel ? find_descriptor(id.thread)
                                 : 0;

    end -= end % 8;
    return end > size ? (struct stack_bounds){end - size, end} : (struct stack_bounds){0};
}

struct stack_bounds find_thread_stack(struct thread_id id, bool asks_kernel)
{
    uint64_t descriptor = asks_kernel ? find_descriptor(id.thread) : 0;
    struct maps maps = read_maps(id.thread);
    const struct mapping *own = find_mapping(&maps, descriptor);
    struct stack_bounds found = {own != NULL ? own->start : 0,
                                 own != NULL ? descriptor - descriptor % 8 : 0};
    /* The child of another thread's fork is on a copy of that thread's stack, which has a guard. */
    bool is_guarded = own != NULL && own != maps.list.items && own[-1].end == own->start &&
                      own[-1].inode == 0 && own[-1].rights[0] == '-';

    for (size_t i = 0; id.thread == id.process && !is_guarded && i < maps.list.count; i++) {
        if (strcmp(maps.list.items[i].path, "[stack]") == 0)
            found = (struct stack_bounds){maps.list.items[i].start, maps.list.items[i].end};
    }
    maps_free(&maps);
    return found;
}

static bool read_whole(int memory, uint64_t address, void *bytes, size_t size)
{
    return pread(memory, bytes, size, (off_t)address) == (ssize_t)size;
}

static struct stack_bounds stack_of_fiber(int memory, uint64_t address, uint64_t task)
{
    struct kymo_fiber_view fiber;

    if (address == 0 || address % 8 != 0 || !read_whole(memory, address, &fiber, sizeof fiber) ||
        fiber.task != task || fiber.stack_pointer - fiber.stack_bottom >= fiber.stack_size ||
        fiber.stack_size > UINT32_MAX || (fiber.stack_bottom | fiber.stack_size) % 8 != 0)
        return (struct stack_bounds){0};
    return (struct stack_bounds){fiber.stack_bottom, fiber.stack_bottom + fiber.stack_size};
}

/* A thread-local variable points to the running fiber. No symbol says which, so each is tried. */
struct stack_bounds find_fiber_stack(struct thread_id id, bool asks_kernel, uint64_t task)
{
    uint64_t descriptor = asks_kernel ? find_descriptor(id.thread) : 0;
    int memory = descriptor != 0 ? open_thread_file(id, "mem") : -1;
    struct stack_bounds found = {0};
    uint64_t words[CHUNK_BYTES / 8];

    if (memory < 0)
        return found;
    for (uint64_t chunk = descriptor - descriptor % CHUNK_BYTES;
         found.end == 0 && descriptor - chunk < THREAD_LOCAL_BYTES &&
         read_whole(memory, chunk, words, sizeof words);
         chunk -= CHUNK_BYTES) {
        for (size_t i = COUNT_OF(words); found.end == 0 && i-- > 0;)
            found = stack_of_fiber(memory, words[i], task);
    }
    close(memory);
    return found;
}
