/*
 * parked_fibers COUNT: parks that many fibers with default stacks in group 0, and ten in group 1.
 * Prints the memory that they take and leave behind, and what a snapshot of each group costs.
 */
#include "fiber_sides.h"
#include "rounds.h"

#include <kymo/fiber.h>
#include <kymo/snapshot.h>

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#define FEW 10u
#define SNAPSHOTS 1000u

static kymo_channel *gates[2];

static long kibibytes_in(const char *path, const char *key)
{
    FILE *file = fopen(path, "r");
    char line[256];
    long value = -1;

    require(file != NULL, "read /proc");
    while (fgets(line, sizeof line, file) != NULL) {
        if (strncmp(line, key, strlen(key)) == 0)
            value = strtol(line + strlen(key), NULL, 10);
    }
    fclose(file);
    require(value >= 0, "find its memory in /proc");
    return value;
}

/* Resident, which the rollup counts page by page, and page tables. */
static long memory_in_use(void)
{
    return kibibytes_in("/proc/self/smaps_rollup", "Rss:") +
           kibibytes_in("/proc/self/status", "VmPTE:");
}

static struct kymo_group_snapshot look_at(unsigned group)
{
    struct kymo_group_snapshot snapshot;

    require(kymo_group_snapshot(group, &snapshot, sizeof snapshot) == 0, "take a snapshot");
    return snapshot;
}

static struct kymo_stack_pool_snapshot look_at_pool(void)
{
    struct kymo_stack_pool_snapshot pool;

    require(kymo_stack_pool_snapshot(&pool, sizeof pool) == 0, "take a snapshot");
    return pool;
}

static void wait_at(void *gate)
{
    require(kymo_channel_receive(gate, NULL, KYMO_NO_DEADLINE) == -EPIPE, "park");
}

/* Returns how many the kernel had room for. */
static uint64_t park(unsigned group, uint64_t count)
{
    struct kymo_fiber_options options = {.size = sizeof options, .group = KYMO_IN_GROUP(group)};
    uint64_t parked = 0;

    require((gates[group] = kymo_channel_create(0, 0)) != NULL, "make a channel");
    while (parked < count && kymo_spawn(NULL, &options, wait_at, gates[group]) == 0)
        parked++;
    while (look_at(group).waiting != parked)
        kymo_sleep(1000000);
    return parked;
}

/* Returns once the group has gone idle, since it keeps some stacks warm until then. */
static void release(unsigned group)
{
    kymo_channel_close(gates[group]);
    for (;;) {
        struct kymo_group_snapshot before = look_at(group);

        kymo_sleep(1000000);
        if (before.members == 0 && look_at(group).idle_nanoseconds > before.idle_nanoseconds)
            break;
    }
    kymo_channel_destroy(gates[group]);
}

static void time_snapshots(void)
{
    double best[2] = {0};

    for (unsigned round = 0; round < 2 * ROUNDS; round++) {
        uint64_t start = now_ns(CLOCK_THREAD_CPUTIME_ID);

        for (unsigned i = 0; i < SNAPSHOTS; i++)
            look_at(round % 2);
        keep_least(&best[round % 2], start, SNAPSHOTS);
    }
    printf("snapshot_of_many %f\nsnapshot_of_few %f\n", best[0], best[1]);
}

int main(int argc, char **argv)
{
    require(argc == 2 && kymo_start(NULL) == 0, "start");
    /* Both threads exist before the first reading. */
    park(0, 1);
    release(0);
    park(1, FEW);

    long before = memory_in_use();
    uint64_t parked = park(0, strtoull(argv[1], NULL, 10));

    printf("parked %" PRIu64 "\nkib_taken %ld\n", parked, memory_in_use() - before);
    time_snapshots();
    release(0);
    release(1);
    printf("kib_left %ld\narenas_left %" PRIu64 "\n", memory_in_use() - before,
           look_at_pool().active_arenas);
    return 0;
}
