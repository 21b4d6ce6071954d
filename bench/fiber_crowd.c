/* Prints what a yield costs among so many fibers that each finds its stack out of the cache. */
#include "fiber_sides.h"
#include "rounds.h"

#define TURNS 2
#define PASSES 60

static const struct scaled_side *const sides[] = {&kymo_scaled, &boost_scaled};
static double best[2];
static size_t turn;

/* One yield of this fiber lasts until all the others have had theirs. */
static void time_passes(void (*yield)(void))
{
    yield();
    for (int pass = 0; pass < PASSES; pass++) {
        uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);

        yield();
        keep_least(&best[turn], start_ns, CROWD);
    }
}

static void join_crowd(void)
{
    sides[turn]->in_crowd(time_passes);
}

int main(void)
{
    start_kymo();
    stay_on_one_processor();
    for (int round = 0; round < TURNS; round++) {
        for (turn = 0; turn < 2; turn++)
            sides[turn]->side->enter(join_crowd);
    }
    for (size_t i = 0; i < 2; i++)
        printf("%s_yield %f\n", sides[i]->side->name, best[i]);
    return 0;
}
