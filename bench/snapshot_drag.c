/*
 * Two fibers yield flat out, in short rounds. In one of each pair of rounds the main thread takes a
 * snapshot of their group each millisecond, and in the other it sleeps. Prints a line for a pair:
 * each round's wall time and processor time in nanoseconds, the snapshots, and their longest.
 */
#include "fiber_sides.h"
#include "rounds.h"

#include <kymo/fiber.h>
#include <kymo/snapshot.h>

#include <inttypes.h>

#define PAIRS 150
#define PERIOD_NS 1000000u

struct round {
    uint64_t ns;
    uint64_t processor_ns;
    bool is_over;
};

struct looks {
    unsigned count;
    uint64_t longest_ns;
};

static void take_turns(void *unused)
{
    (void)unused;
    for (unsigned i = 0; i < CALLS; i++)
        kymo_yield();
}

static void be_busy(void *argument)
{
    struct round *round = argument;
    uint64_t start = now_ns(CLOCK_MONOTONIC);
    uint64_t processor_start = now_ns(CLOCK_THREAD_CPUTIME_ID);
    kymo_fiber *other;

    require(kymo_spawn(&other, NULL, take_turns, NULL) == 0, "spawn");
    take_turns(NULL);
    kymo_join(other);
    round->processor_ns = now_ns(CLOCK_THREAD_CPUTIME_ID) - processor_start;
    round->ns = now_ns(CLOCK_MONOTONIC) - start;
    /* Partner: watch. */
    __atomic_store_n(&round->is_over, true, __ATOMIC_RELEASE);
}

static void watch(const struct round *round, struct looks *looks)
{
    struct kymo_group_snapshot snapshot;

    for (uint64_t due = now_ns(CLOCK_MONOTONIC) + PERIOD_NS;; due += PERIOD_NS) {
        struct timespec until = {(time_t)(due / 1000000000u), (long)(due % 1000000000u)};

        clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
        if (__atomic_load_n(&round->is_over, __ATOMIC_ACQUIRE))
            return;

        uint64_t start = now_ns(CLOCK_MONOTONIC);

        require(kymo_group_snapshot(0, &snapshot, sizeof snapshot) == 0, "take a snapshot");

        uint64_t ns = now_ns(CLOCK_MONOTONIC) - start;

        looks->count++;
        looks->longest_ns = ns > looks->longest_ns ? ns : looks->longest_ns;
    }
}

static struct round run_round(struct looks *looks)
{
    struct round round = {0};
    kymo_fiber *busy;

    require(kymo_spawn(&busy, NULL, be_busy, &round) == 0, "spawn");
    if (looks != NULL)
        watch(&round, looks);
    kymo_join(busy);
    return round;
}

/* On one processor, the group would pay for the other thread's sleeping and waking too. */
static void part_the_threads(void)
{
    cpu_set_t others;

    require(sched_getaffinity(0, sizeof others, &others) == 0, "list the processors");

    size_t taken = stay_on_one_processor();

    CPU_CLR(taken, &others);
    /* The group's thread starts here, and inherits that. */
    run_round(NULL);
    if (CPU_COUNT(&others) != 0)
        require(sched_setaffinity(0, sizeof others, &others) == 0, "change processors");
}

int main(void)
{
    require(kymo_start(NULL) == 0, "start");
    part_the_threads();
    for (int pair = 0; pair < PAIRS; pair++) {
        struct looks looks = {0};
        struct round rounds[2];

        /* Each goes first as often as the other. */
        for (int i = pair; i < pair + 2; i++)
            rounds[i % 2] = run_round(i % 2 != 0 ? &looks : NULL);
        for (int i = 0; i < 2; i++)
            printf("%" PRIu64 " %" PRIu64 " ", rounds[i].ns, rounds[i].processor_ns);
        printf("%u %" PRIu64 "\n", looks.count, looks.longest_ns);
    }
    return 0;
}
