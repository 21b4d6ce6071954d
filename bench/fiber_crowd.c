/* Prints what a yield costs among so many fibers that only the last cache holds their stacks, and
 * after a flush of that too. */
#include "fiber_sides.h"
#include "flush.h"
#include "rounds.h"

#define TURNS 2
#define PASSES 60
#define COLD_PASSES 15

static const struct scaled_side *const sides[] = {&kymo_scaled, &boost_scaled};
static double best[2], best_cold[2];
static size_t turn;

/* One yield of this fiber lasts until all the others have had theirs. */
static void time_pass(void (*yield)(void), double *least)
{
    uint64_t start_ns = now_ns(CLOCK_THREAD_CPUTIME_ID);

    yield();
    keep_least(least, start_ns, CROWD);
}

static void time_passes(void (*yield)(void))
{
    for (int pass = 0; pass < PASSES; pass++)
        time_pass(yield, &best[turn]);
    for (int pass = 0; pass < COLD_PASSES; pass++) {
        flush_caches();
        time_pass(yield, &best_cold[turn]);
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
    for (size_t i = 0; i < 2; i++) {
        printf("%s_yield %f\n", sides[i]->side->name, best[i]);
        printf("%s_cold %f\n", sides[i]->side->name, best_cold[i]);
    }
    return 0;
}
