#include "retention.h"

#include "region_probe.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEPT_MAX 8u

/* For all but the newest, which is kept however large. */
#define KEPT_BYTES_MAX (UINT64_C(128) << 20)
#define KEPT_PARTS_OF_FILE_SYSTEM 4u

/* These bound the time of one visit. The next goes on, and each adds only one file. */
#define ENTRIES_MAX 65536u
#define PROBES_MAX 4096u
#define REMOVALS_MAX 256u

#define CANDIDATES_MAX 64u

struct candidate {
    struct kymo_dead_region region;
    /* How many newer ones its program has. */
    uint32_t repeats;
};

/* Static, since a signal handler may have little stack. */
static struct {
    int folder;
    uint32_t probes;
    uint32_t removals;
    uint32_t count;
    /* Those most worth keeping come first. */
    struct candidate candidates[CANDIDATES_MAX];
    _Alignas(struct dirent64) char entries[4096];
} visit;

static void remove_file(const char *name)
{
    /* Another program that is starting may have been quicker, which is as good. */
    if (visit.removals < REMOVALS_MAX && unlinkat(visit.folder, name, 0) == 0)
        visit.removals++;
}

static void remove_last(void)
{
    remove_file(visit.candidates[--visit.count].region.file_name);
}

/* A total order, so that programs which start together choose the same. */
static bool is_newer(const struct kymo_dead_region *a, const struct kymo_dead_region *b)
{
    if (a->is_of_this_boot != b->is_of_this_boot)
        return a->is_of_this_boot;
    if (a->alive_at_ns != b->alive_at_ns)
        return a->alive_at_ns > b->alive_at_ns;
    return strcmp(a->file_name, b->file_name) > 0;
}

/* Crashes count apart, or workers that end by _exit would push out those of their own server. */
static bool is_same_program(const struct kymo_dead_region *a, const struct kymo_dead_region *b)
{
    return a->has_crashed == b->has_crashed &&
           strncmp(a->program, b->program, sizeof a->program) == 0;
}

/* Each program's newest comes before any program's second newest, and so on. */
static bool is_worth_more(const struct candidate *a, const struct candidate *b)
{
    return a->repeats != b->repeats ? a->repeats < b->repeats : is_newer(&a->region, &b->region);
}

/* Ranks the one that has been put after the last. */
static void add_candidate(void)
{
    struct candidate *all = visit.candidates;
    struct candidate *added = &all[visit.count++];

    added->repeats = 0;
    for (struct candidate *other = all; other < added; other++) {
        if (is_same_program(&other->region, &added->region))
            (is_newer(&other->region, &added->region) ? added : other)->repeats++;
    }
    for (uint32_t i = 1; i < visit.count; i++) {
        struct candidate moved = all[i];
        uint32_t place = i;

        for (; place > 0 && is_worth_more(&moved, &all[place - 1]); place--)
            all[place] = all[place - 1];
        all[place] = moved;
    }
    if (visit.count == CANDIDATES_MAX)
        remove_last();
}

static void consider(const char *name, const struct kymo_probe_clock *clock)
{
    if (!kymo_is_region_name(name) || visit.probes++ >= PROBES_MAX)
        return;

    enum kymo_file_state state =
        kymo_probe_region(visit.folder, name, clock, &visit.candidates[visit.count].region);

    if (state == KYMO_FILE_DEAD)
        add_candidate();
    else if (state == KYMO_FILE_CLOSED || state == KYMO_FILE_HALF_MADE)
        remove_file(name);
}

static void find_candidates(const uint8_t *boot_id)
{
    const struct kymo_probe_clock clock = kymo_probe_clock(boot_id);

    for (uint32_t seen = 0; seen < ENTRIES_MAX;) {
        long size = syscall(SYS_getdents64, visit.folder, visit.entries, sizeof visit.entries);

        if (size <= 0)
            return;
        for (long at = 0; at < size; seen++) {
            const char *entry = visit.entries + at;
            unsigned short length;

            memcpy(&length, entry + offsetof(struct dirent64, d_reclen), sizeof length);
            consider(entry + offsetof(struct dirent64, d_name), &clock);
            at += length;
        }
    }
}

/* Zeros for a file system that has no limit, or does not tell. */
struct space {
    uint64_t total;
    uint64_t free;
};

static struct space read_space(void)
{
    struct statfs status;

    if (fstatfs(visit.folder, &status) != 0)
        return (struct space){0};
    return (struct space){status.f_blocks * (uint64_t)status.f_frsize,
                          status.f_bavail * (uint64_t)status.f_frsize};
}

/* Returns the size of those that are kept besides the newest. */
static uint64_t apply_limits(void)
{
    /* In a container's small /dev/shm, the program may need the rest itself. */
    uint64_t share = read_space().total / KEPT_PARTS_OF_FILE_SYSTEM;
    uint64_t limit = share != 0 && share < KEPT_BYTES_MAX ? share : KEPT_BYTES_MAX;
    uint64_t bytes = 0;
    uint32_t kept = 1;

    for (uint32_t i = 1; i < visit.count; i++) {
        const struct candidate *candidate = &visit.candidates[i];

        if (kept < KEPT_MAX && candidate->region.size <= limit - bytes) {
            bytes += candidate->region.size;
            visit.candidates[kept++] = *candidate;
        } else {
            remove_file(candidate->region.file_name);
        }
    }
    visit.count = kept;
    return bytes;
}

/* Never the newest, which may tell why this program is starting, and none in vain. */
static void make_room(uint64_t size, uint64_t removable)
{
    struct space space = read_space();

    if (space.total == 0 || space.free + removable < size)
        return;
    while (space.free < size && visit.count > 1) {
        space.free += visit.candidates[visit.count - 1].region.size;
        remove_last();
    }
}

void kymo_trim_dead_regions(int folder, uint64_t size, const uint8_t *boot_id)
{
    visit.folder = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    visit.probes = visit.removals = visit.count = 0;
    if (visit.folder < 0)
        return;
    find_candidates(boot_id);
    if (visit.count > 1)
        make_room(size, apply_limits());
    close(visit.folder);
}
