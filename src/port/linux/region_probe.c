#include "region_probe.h"

#include "core/recorder.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define NS_PER_SECOND INT64_C(1000000000)

/*
 * These are static, since a signal handler may have little stack. Files are read and not mapped,
 * since a mapping could fault.
 */
static struct kymo_region_header header;
static struct kymo_ring rings[32];

/* Held to 32 bits of seconds, so that no date in a file can overflow a sum. */
static int64_t ns_of(struct timespec time)
{
    return (uint32_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

struct kymo_probe_clock kymo_probe_clock(const uint8_t *boot_id)
{
    struct timespec wall;
    struct timespec uptime;

    clock_gettime(CLOCK_REALTIME, &wall);
    clock_gettime(CLOCK_MONOTONIC, &uptime);
    return (struct kymo_probe_clock){boot_id, ns_of(wall), ns_of(wall) - ns_of(uptime)};
}

static bool read_part(int file, void *part, size_t size, uint64_t offset)
{
    return pread(file, part, size, (off_t)offset) == (ssize_t)size;
}

/* Each ring's latest mark is at most 8 ms before its last event. */
static uint64_t last_uptime(int file)
{
    const struct kymo_section *section = &header.sections[KYMO_SECTION_RINGS];
    const uint32_t batch = sizeof rings / sizeof rings[0];
    uint64_t last = header.started.uptime;

    for (uint32_t done = 0; done < section->count && done < KYMO_RINGS_MAX; done += batch) {
        uint32_t count = section->count - done < batch ? section->count - done : batch;

        if (!read_part(file, rings, count * sizeof rings[0],
                       section->offset + done * sizeof rings[0]))
            break;
        for (uint32_t i = 0; i < count; i++) {
            uint64_t uptime = rings[i].marks[rings[i].head & 1].anchor.uptime;

            last = uptime > last ? uptime : last;
        }
    }
    return last;
}

static void describe(int file, const struct kymo_probe_clock *clock, struct kymo_dead_region *dead)
{
    const struct kymo_section *crash = &header.sections[KYMO_SECTION_CRASH];
    uint32_t signal = 0;

    memcpy(dead->program, header.process.name, sizeof dead->program);
    dead->has_crashed = crash->stride != 0 &&
                        read_part(file, &signal, sizeof signal,
                                  crash->offset + offsetof(struct kymo_crash, signal)) &&
                        signal != 0;
    dead->is_of_this_boot =
        memcmp(header.process.boot_id, clock->boot_id, sizeof header.process.boot_id) == 0;
    if (!dead->is_of_this_boot)
        return;

    int64_t event_ns = clock->boot_ns + (int64_t)kymo_uptime_to_ns(last_uptime(file));

    /* A time in the future comes from the clock of another time namespace. */
    if (event_ns > dead->alive_at_ns && event_ns <= clock->now_ns + NS_PER_SECOND)
        dead->alive_at_ns = event_ns;
}

static enum kymo_file_state probe(int file, const struct kymo_probe_clock *clock,
                                  struct kymo_dead_region *dead)
{
    struct stat status;

    if (fstat(file, &status) != 0 || !S_ISREG(status.st_mode) || status.st_uid != geteuid())
        return KYMO_FILE_FOREIGN;
    *dead = (struct kymo_dead_region){.size = (uint64_t)status.st_size,
                                      .reserved = (uint64_t)status.st_blocks * S_BLKSIZE,
                                      .alive_at_ns = ns_of(status.st_mtim)};
    /* The lock is shared, so that a probe and a reader do not take each other for the program. */
    if (flock(file, LOCK_SH | LOCK_NB) != 0) {
        /* A program that hangs or idles records nothing, so only this can date its death. */
        futimens(file, NULL);
        return KYMO_FILE_IN_USE;
    }

    enum kymo_file_state state =
        kymo_unlocked_file_state(&header, pread(file, &header, sizeof header, 0),
                                 (clock->now_ns - dead->alive_at_ns) / NS_PER_SECOND);

    if (state == KYMO_FILE_DEAD && kymo_is_known_version(header.version))
        describe(file, clock, dead);
    return state;
}

enum kymo_file_state kymo_probe_region(int folder, const char *name,
                                       const struct kymo_probe_clock *clock,
                                       struct kymo_dead_region *dead)
{
    int file = openat(folder, name, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);

    if (file < 0)
        return KYMO_FILE_FOREIGN;

    enum kymo_file_state state = probe(file, clock, dead);

    close(file);
    memcpy(dead->file_name, name, strlen(name) + 1);
    return state;
}
