/*
 * Prints what fibers cost in kymo, while it accounts and records, and in its peers. Given a side's
 * name, it times one burst instead, which is cold only in a new process.
 */
#include "fiber_sides.h"
#include "rounds.h"

#include <kymo/kymo.h>

#include <string.h>

#define FIBER_ROUNDS 200
#define COUNT 10000u
/* Each of these takes system calls. */
#define GUARDED_BOOST_COUNT 100u

static const struct side *const sides[] = {&kymo_side, &boost_side, &guarded_boost_side,
                                           &state_threads_side, &stopped_side};

#define SIDES (sizeof sides / sizeof(void *))

static const char *const case_names[] = {"yield", "handoff", "spawn"};
static double best[SIDES][3];
static size_t turn;

static void spawn_singly(unsigned count)
{
    sides[turn]->spawn(count, 1);
}

static void time_cases(void)
{
    void (*const cases[])(unsigned) = {sides[turn]->yield, sides[turn]->handoff,
                                       sides[turn]->spawn != NULL ? spawn_singly : NULL};
    unsigned count = sides[turn] == &guarded_boost_side ? GUARDED_BOOST_COUNT : COUNT;

    for (size_t i = 0; i < 3; i++) {
        uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);

        if (cases[i] != NULL) {
            cases[i](count);
            keep_least(&best[turn][i], start_ns, count);
        }
    }
}

static void time_burst(void)
{
    uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);
    double each = 0;

    sides[turn]->spawn(BURST, BURST);
    keep_least(&each, start_ns, BURST);
    printf("%f\n", each);
}

int main(int argc, char **argv)
{
    double counter = 0;

    start_kymo();
    /* kymo's fibers have a thread of their own, which must not find a quieter one. */
    stay_on_one_processor();
    if (argc > 1) {
        while (strcmp(sides[turn]->name, argv[1]) != 0)
            require(++turn < SIDES, "find that side");
        sides[turn]->enter(time_burst);
        return 0;
    }
    for (int round = 0; round < FIBER_ROUNDS; round++) {
        keep_best(&counter, read_counter);
        for (turn = 0; sides[turn] != &stopped_side; turn++)
            sides[turn]->enter(time_cases);
    }
    kymo_stop();
    for (int round = 0; round < FIBER_ROUNDS; round++)
        stopped_side.enter(time_cases);
    printf("counter %f\n", counter);
    for (size_t side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < 3; i++) {
            if (best[side][i] != 0)
                printf("%s_%s %f\n", sides[side]->name, case_names[i], best[side][i]);
        }
    }
    return 0;
}
