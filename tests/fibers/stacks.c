/* The pool of stacks, their guards, and running out of things. */
#include "cases.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#define GUARD (64 * KIB)
#define STACK (128 * KIB)
#define FIBERS_MAX 2000u

static kymo_fiber *fibers[FIBERS_MAX];

FIBER_CASE(stacks_share_arenas_and_are_given_back_when_the_group_is_idle)
{
    for (unsigned i = 0; i < 70; i++)
        fibers[i] = spawn(NULL, do_nothing, NULL);

    struct kymo_stack_pool_snapshot now = pool();

    EXPECT(now.live_stacks == 71 && now.live_usable_bytes == 71 * STACK);
    EXPECT(now.active_arenas == 2 && now.arena_mappings == 2 && now.shared_stacks == 69);
    EXPECT(now.reserved_bytes == 2 * (GUARD + 63 * (STACK + GUARD)) && now.discarded_stacks == 0);
    for (unsigned i = 0; i < 70; i++)
        EXPECT(kymo_join(fibers[i]) == 0);
    EXPECT(pool().live_stacks == 1 && pool().discarded_stacks < 70 && pool().active_arenas == 2);
    AWAIT(pool().discarded_stacks == 70 && pool().arena_unmappings == 1);
    EXPECT(pool().reserved_bytes == now.reserved_bytes / 2);
    refused_advice = MADV_DONTNEED;
    EXPECT(kymo_join(spawn(OPTIONS(.stack_size = STACK * 256), do_nothing, NULL)) == 0);
    AWAIT(pool().arena_unmappings == 2);
    EXPECT(pool().discarded_stacks == 70);
}

/* The kernel reads it, so a guard gives an error and no signal. */
static bool is_readable(const char *address)
{
    int ends[2];

    EXPECT(pipe(ends) == 0);

    bool is_written = syscall(SYS_write, ends[1], address, 1) == 1;

    EXPECT(close(ends[0]) == 0 && close(ends[1]) == 0);
    return is_written;
}

static void find_guards(void *unused)
{
    const char *frame = __builtin_frame_address(0);
    const char *top = frame + (-(uintptr_t)frame & (4 * KIB - 1));

    (void)unused;
    kymo_yield();
    EXPECT(is_readable(top - 1) && !is_readable(top) && !is_readable(top + GUARD - 1));
    EXPECT(is_readable(top - STACK) && !is_readable(top - STACK - 1));
    EXPECT(!is_readable(top - STACK - GUARD));
}

/* The second round has stacks that were discarded, in the same arena. */
static void check_guards(void)
{
    for (unsigned round = 1; round <= 2; round++) {
        for (unsigned i = 0; i < 64; i++)
            fibers[i] = spawn(NULL, find_guards, NULL);
        for (unsigned i = 0; i < 64; i++)
            EXPECT(kymo_join(fibers[i]) == 0);
        AWAIT(pool().discarded_stacks == 64 * round);
    }
}

FIBER_CASE(every_stack_has_a_guard_on_both_sides)
{
    check_guards();
}

FIBER_CASE(guards_are_there_on_a_kernel_without_guard_marks)
{
    refused_advice = ADVICE_GUARD_INSTALL;
    check_guards();
}

static rlim_t set_limit(unsigned resource, rlim_t value)
{
    struct rlimit limit;

    EXPECT(getrlimit(resource, &limit) == 0);
    EXPECT(setrlimit(resource, &(struct rlimit){value, limit.rlim_max}) == 0);
    return limit.rlim_cur;
}

static void fail_to_leave(void *unused)
{
    (void)unused;
    EXPECT(kymo_migrate(1) == -EMFILE && kymo_group_reserve() == -EMFILE);
    EXPECT(kymo_current_group() == 0);
}

CASE(a_group_without_descriptors_fails_and_can_start_later)
{
    EXPECT(kymo_join(spawn(NULL, do_nothing, NULL)) == 0);

    int first_free = dup(STDERR_FILENO);

    EXPECT(close(first_free) == 0);
    for (int spare = 0; spare < 2; spare++) {
        rlim_t before = set_limit(RLIMIT_NOFILE, (rlim_t)first_free + (rlim_t)spare);

        EXPECT(kymo_spawn(NULL, IN(1), do_nothing, NULL) == -EMFILE);
        EXPECT(group(1).thread_state == KYMO_THREAD_FAILED && group(1).members == 0);
        EXPECT(kymo_join(spawn(NULL, fail_to_leave, NULL)) == 0 && pool().live_stacks == 0);
        set_limit(RLIMIT_NOFILE, before);
        EXPECT(fcntl(first_free, F_GETFD) == -1);
    }
    EXPECT(kymo_join(spawn(IN(1), do_nothing, NULL)) == 0);
    EXPECT(group(1).thread_state == KYMO_THREAD_RUNNING);
}

static void spawn_until_refused(void)
{
    unsigned count = 0;
    int result;

    while ((result = kymo_spawn(&fibers[count], NULL, find_guards, NULL)) == 0)
        EXPECT(++count < FIBERS_MAX);
    EXPECT(result == -ENOMEM && count > 0);
    EXPECT(group(0).members == count + 1 && pool().live_stacks == count + 1);
    result = kymo_migrate(1);
    EXPECT(result == -EAGAIN || result == -ENOMEM);
    while (count > 0)
        EXPECT(kymo_join(fibers[--count]) == 0);
    EXPECT(kymo_join(spawn(NULL, find_guards, NULL)) == 0);
}

static size_t first_number_in(const char *path)
{
    char text[32] = "";
    int file = open(path, O_RDONLY);

    EXPECT(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    return strtoul(text, NULL, 10);
}

/* A sanitizer or an emulator would run out first, so these two are for the plain build. */
FIBER_CASE(plain_running_out_of_memory_loses_no_fiber)
{
    size_t in_use = first_number_in("/proc/self/statm") * (size_t)getpagesize();

    set_limit(RLIMIT_AS, in_use + 2 * pool().reserved_bytes + 64 * KIB);
    spawn_until_refused();
}

FIBER_CASE(plain_running_out_of_mappings_loses_no_fiber)
{
    size_t page = (size_t)getpagesize();
    size_t size = (first_number_in("/proc/sys/vm/max_map_count") + 2) * page;
    char *filler = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    size_t used = 0;

    EXPECT(filler != MAP_FAILED);
    while (mprotect(filler + used, page, PROT_READ) == 0)
        used += 2 * page;
    EXPECT(munmap(filler, 200 * page) == 0);
    refused_advice = ADVICE_GUARD_INSTALL;
    spawn_until_refused();
    EXPECT(munmap(filler + 200 * page, size - 200 * page) == 0);
}
