/*
 * Prints what fibers cost in kymo, while it accounts and records, and in its peers. Given a side's
 * name, it times one burst instead, which is cold only in a new process.
 */
#include "fiber_sides.h"
#include "rounds.h"

#include <kymo/fiber.h>

#include <string.h>

#define FIBER_ROUNDS 200
#define COUNT 10000u
/* Each of these takes system calls. */
#define GUARDED_BOOST_COUNT 100u

static kymo_channel *there, *back;

static kymo_fiber *start(void (*body)(void *), void *argument)
{
    kymo_fiber *fiber;

    require(kymo_spawn(&fiber, NULL, body, argument) == 0, "spawn");
    return fiber;
}

static void call(void *work)
{
    (*(void (**)(void))work)();
}

static void enter(void (*work)(void))
{
    kymo_join(start(call, (void *)&work));
}

static void take_turns(void *count)
{
    for (unsigned i = 0; i < *(unsigned *)count / 2; i++)
        kymo_yield();
}

static void yield(unsigned count)
{
    kymo_fiber *other = start(take_turns, &count);

    take_turns(&count);
    kymo_join(other);
}

static void answer(void *count)
{
    for (uintptr_t i = 0, item = 0; i < *(unsigned *)count / 2; i++) {
        kymo_channel_receive(there, &item, KYMO_NO_DEADLINE);
        kymo_channel_send(back, &(uintptr_t){item + 1}, KYMO_NO_DEADLINE);
    }
}

static void handoff(unsigned count)
{
    kymo_fiber *other = start(answer, &count);
    uintptr_t number = 0;

    for (unsigned i = 0; i < count / 2; i++) {
        kymo_channel_send(there, &(uintptr_t){number + 1}, KYMO_NO_DEADLINE);
        kymo_channel_receive(back, &number, KYMO_NO_DEADLINE);
    }
    kymo_join(other);
    require(number == count, "hand over");
}

static void count_run(void *runs)
{
    ++*(unsigned *)runs;
}

static void spawn(unsigned count, unsigned at_once)
{
    static kymo_fiber *spawned[BURST];
    unsigned runs = 0;

    for (unsigned done = 0; done < count; done += at_once) {
        for (unsigned i = 0; i < at_once; i++)
            spawned[i] = start(count_run, &runs);
        for (unsigned i = 0; i < at_once; i++)
            kymo_join(spawned[i]);
    }
    require(runs == count, "run every fiber");
}

static const struct side kymo_side = {"kymo", enter, yield, handoff, spawn};
static const struct side *const sides[] = {&kymo_side, &boost_side, &guarded_boost_side,
                                           &state_threads_side};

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
    void (*const cases[])(unsigned) = {sides[turn]->yield, sides[turn]->handoff, spawn_singly};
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

    there = kymo_channel_create(sizeof(uintptr_t), 1);
    back = kymo_channel_create(sizeof(uintptr_t), 1);
    require(kymo_start(NULL) == 0 && there != NULL && back != NULL, "start");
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
        for (turn = 0; turn < SIDES; turn++)
            sides[turn]->enter(time_cases);
    }
    printf("counter %f\n", counter);
    for (size_t side = 0; side < SIDES; side++) {
        for (size_t i = 0; i < 3; i++) {
            if (best[side][i] != 0)
                printf("%s_%s %f\n", sides[side]->name, case_names[i], best[side][i]);
        }
    }
    return 0;
}
