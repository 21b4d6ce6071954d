#include "retention.h"

#include "region_probe.h"

#include <dirent.h>
#include <fcntl.h>
#include <string.h>
#include <sys/statfs.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KEPT_MAX 8u

/* This limit leaves out the newest dead region, which is kept however large it is. */
#define KEPT_BYTES_MAX (UINT64_C(128) << 20)

/* Live and dead regions together take one part in this many of the space that other files leave. */
#define SHARE_PARTS 4u

/* They also leave half of the file system free, or this much of a large one. */
#define SPARE_BYTES_MAX (UINT64_C(256) << 20)

/* A restarted server needs room for its last dead region, its own, and a worker's. */
#define REGIONS_IN_BUDGET 3u

/* These bound the time of one scan. Each start adds only one file, so later scans catch up. */
#define ENTRIES_MAX 65536u
#define PROBES_MAX 4096u
#define REMOVALS_MAX 256u

#define CANDIDATES_MAX 64u

struct candidate {
    struct kymo_dead_region region;
    /* How many newer dead regions the same program has. */
    uint32_t repeats;
};

/* Static, since a signal handler may have little stack. */
static struct {
    int folder;
    uint32_t probes;
    uint32_t removals;
    /* The sizes of the live files, and the space that they have reserved so far. */
    uint64_t claimed;
    uint64_t reserved;
    uint32_t count;
    /* Those most worth keeping come first. */
    struct candidate candidates[CANDIDATES_MAX];
    _Alignas(struct dirent64) char entries[4096];
} scan;

static void remove_file(const char *name)
{
    /* Another program that is starting may have been quicker, which is as good. */
    if (scan.removals < REMOVALS_MAX && unlinkat(scan.folder, name, 0) == 0)
        scan.removals++;
}

static void remove_last(void)
{
    remove_file(scan.candidates[--scan.count].region.file_name);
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

/* Crashes are ranked apart, or workers that end by _exit would push out their server's crash. */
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

/* Sorts in the candidate that has been filled in after the last. */
static void add_candidate(void)
{
    struct candidate *all = scan.candidates;
    struct candidate *added = &all[scan.count++];

    added->repeats = 0;
    for (struct candidate *other = all; other < added; other++) {
        if (is_same_program(&other->region, &added->region))
            (is_newer(&other->region, &added->region) ? added : other)->repeats++;
    }
    for (uint32_t i = 1; i < scan.count; i++) {
        struct candidate moved = all[i];
        uint32_t place = i;

        for (; place > 0 && is_worth_more(&moved, &all[place - 1]); place--)
            all[place] = all[place - 1];
        all[place] = moved;
    }
    if (scan.count == CANDIDATES_MAX)
        remove_last();
}

static void consider(const char *name, const struct kymo_probe_clock *clock)
{
    if (!kymo_is_region_name(name) || scan.probes++ >= PROBES_MAX)
        return;

    struct kymo_dead_region *region = &scan.candidates[scan.count].region;
    enum kymo_file_state state = kymo_probe_region(scan.folder, name, clock, region);

    if (state == KYMO_FILE_DEAD) {
        add_candidate();
    } else if (state == KYMO_FILE_IN_USE) {
        scan.claimed += region->size;
        scan.reserved += region->reserved;
    } else if (state == KYMO_FILE_CLOSED || state == KYMO_FILE_HALF_MADE) {
        remove_file(name);
    }
}

static void find_candidates(const uint8_t *boot_id)
{
    const struct kymo_probe_clock clock = kymo_probe_clock(boot_id);

    for (uint32_t seen = 0; seen < ENTRIES_MAX;) {
        long size = syscall(SYS_getdents64, scan.folder, scan.entries, sizeof scan.entries);

        if (size <= 0)
            return;
        for (long at = 0; at < size; seen++) {
            const char *entry = scan.entries + at;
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

static struct space read_space(int folder)
{
    struct statfs status;

    if (fstatfs(folder, &status) != 0)
        return (struct space){0};
    return (struct space){status.f_blocks * (uint64_t)status.f_frsize,
                          status.f_bavail * (uint64_t)status.f_frsize};
}

static void apply_limits(void)
{
    uint64_t bytes = 0;
    uint32_t kept = scan.count != 0;

    for (uint32_t i = 1; i < scan.count; i++) {
        const struct candidate *candidate = &scan.candidates[i];

        if (kept < KEPT_MAX && candidate->region.size <= KEPT_BYTES_MAX - bytes) {
            bytes += candidate->region.size;
            scan.candidates[kept++] = *candidate;
        } else {
            remove_file(candidate->region.file_name);
        }
    }
    scan.count = kept;
}

/* The space that the first `count` dead regions take. */
static uint64_t dead_bytes(uint32_t count)
{
    uint64_t bytes = 0;

    for (uint32_t i = 0; i < count && i < scan.count; i++)
        bytes += scan.candidates[i].region.reserved;
    return bytes;
}

static uint64_t smaller(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

/* What all regions may take, when they now take `taken`. The program may need the rest itself. */
static uint64_t share_of(struct space space, uint64_t taken)
{
    uint64_t left_by_others = smaller(space.free + taken, space.total);
    uint64_t spare = smaller(space.total / 2, SPARE_BYTES_MAX);

    if (space.total == 0)
        return UINT64_MAX;
    return left_by_others > spare ? smaller(left_by_others / SHARE_PARTS, left_by_others - spare)
                                  : 0;
}

/*
 * Removes dead regions only if that makes room, and never the newest, which may show why this
 * program is restarting.
 */
static enum kymo_room fit_in_share(int folder, uint64_t size)
{
    uint64_t share = share_of(read_space(folder), scan.reserved + dead_bytes(scan.count));
    /* A program that is short of descriptors may not have seen even its own claim. */
    uint64_t claimed = scan.claimed > size ? scan.claimed : size;

    if (scan.reserved + size > share)
        return KYMO_NO_ROOM;
    if (scan.reserved + size + dead_bytes(1) > share)
        return KYMO_ROOM_AFTER_CLEANING;
    if (claimed + dead_bytes(1) > share)
        return KYMO_ROOM_IS_CONTESTED;
    while (claimed + dead_bytes(scan.count) > share)
        remove_last();
    return KYMO_HAS_ROOM;
}

enum kymo_room kymo_make_room(int folder, uint64_t size, const uint8_t *boot_id)
{
    scan.folder = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    scan.probes = scan.removals = scan.count = 0;
    scan.claimed = scan.reserved = 0;
    if (scan.folder >= 0)
        find_candidates(boot_id);
    apply_limits();

    enum kymo_room room = fit_in_share(folder, size);

    if (scan.folder >= 0)
        close(scan.folder);
    return room;
}

uint64_t kymo_default_region_budget(int folder)
{
    struct space space = read_space(folder);

    /*
     * The file system is taken as empty, so that a program's rings do not depend on when it starts.
     */
    return share_of(space, space.total) / REGIONS_IN_BUDGET;
}
