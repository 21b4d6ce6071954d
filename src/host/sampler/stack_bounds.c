/* Finds where a running thread's stack is, without its stack pointer. */
#include "format/fiber_figures.h"
#include "host/sampler/probe.h"
#include "host/util/seccomp.h"

#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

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
