/* Prints what fibers cost on one thread and on each of two at once, and a handoff between those. */
#include "fiber_sides.h"
#include "lanes.h"

#define TURNS 5
#define TURN_ROUNDS 10
#define STEPS 4000u
/* Each of these wakes a thread. */
#define CROSSINGS 100u

enum {
    YIELD_ONE,
    YIELD_TWO,
    SPAWN_ONE,
    SPAWN_TWO,
    CROSSING,
    CASES
};

static const char *const case_names[] = {"yield_one", "yield_two", "spawn_one", "spawn_two",
                                         "crossing"};
static const struct scaled_side *const sides[] = {&kymo_scaled, &boost_scaled};
static double best[2][CASES];
static size_t turn;

static void time_cases(unsigned lane)
{
    const struct scaled_side *side = sides[turn];

    for (int round = 0; round < TURN_ROUNDS; round++) {
        for (unsigned i = 0; i < CASES; i++) {
            uint64_t start_ns = meet();

            if (i == CROSSING)
                side->cross(CROSSINGS, lane == 0);
            else if (lane == 0 || i == YIELD_TWO || i == SPAWN_TWO)
                (i < SPAWN_ONE ? side->side->yield : side->spawn_singly)(STEPS);
            end_round(lane, &best[turn][i], start_ns, i == CROSSING ? CROSSINGS : STEPS);
        }
    }
}

static void time_first_lane(void)
{
    time_cases(0);
}

static void time_second_lane(void)
{
    time_cases(1);
}

static void *take_lane(void *lane)
{
    sides[turn]->side->enter(lane == NULL ? time_first_lane : time_second_lane);
    return NULL;
}

int main(void)
{
    start_kymo();
    for (int round = 0; round < TURNS; round++) {
        for (turn = 0; turn < 2; turn++)
            run_lanes(take_lane);
    }
    for (size_t side = 0; side < 2; side++) {
        for (size_t i = 0; i < CASES; i++)
            printf("%s_%s %f\n", sides[side]->side->name, case_names[i], best[side][i]);
    }
    return 0;
}
