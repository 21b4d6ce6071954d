/* The work of fiber_sides.h on kymo, while it accounts and records. */
#include "fiber_sides.h"

#include <kymo/fiber.h>

#include <stdatomic.h>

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

void start_kymo(void)
{
    there = kymo_channel_create(sizeof(uintptr_t), 1);
    back = kymo_channel_create(sizeof(uintptr_t), 1);
    require(kymo_start(NULL) == 0 && there != NULL && back != NULL, "start");
}

/* Each thread has a group for it, which starts on that thread's processors. */
static void enter(void (*work)(void))
{
    static atomic_uint groups;
    static _Thread_local struct kymo_fiber_options options;
    kymo_fiber *fiber;

    if (options.size == 0)
        options = (struct kymo_fiber_options){.size = sizeof options,
                                              .group = KYMO_IN_GROUP(atomic_fetch_add(&groups, 1))};
    require(kymo_spawn(&fiber, &options, call, (void *)&work) == 0, "spawn");
    kymo_join(fiber);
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

static void ask(unsigned count)
{
    uintptr_t number = 0;

    for (unsigned i = 0; i < count / 2; i++) {
        kymo_channel_send(there, &(uintptr_t){number + 1}, KYMO_NO_DEADLINE);
        kymo_channel_receive(back, &number, KYMO_NO_DEADLINE);
    }
    require(number == count, "hand over");
}

static void handoff(unsigned count)
{
    kymo_fiber *other = start(answer, &count);

    ask(count);
    kymo_join(other);
}

static void cross(unsigned count, bool asks)
{
    if (asks)
        ask(count);
    else
        answer(&count);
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

static void spawn_singly(unsigned count)
{
    unsigned runs = 0;

    for (unsigned i = 0; i < count; i++)
        kymo_join(start(count_run, &runs));
    require(runs == count, "run every fiber");
}

static void keep_yielding(void *is_over)
{
    while (!*(bool *)is_over)
        kymo_yield();
}

static void in_crowd(void (*work)(void (*)(void)))
{
    static kymo_fiber *others[CROWD - 1];
    bool is_over = false;

    for (unsigned i = 0; i < CROWD - 1; i++)
        others[i] = start(keep_yielding, &is_over);
    work(kymo_yield);
    is_over = true;
    for (unsigned i = 0; i < CROWD - 1; i++)
        kymo_join(others[i]);
}

const struct side kymo_side = {"kymo", enter, yield, handoff, spawn};
const struct side stopped_side = {"stopped", enter, yield, handoff, NULL};
const struct scaled_side kymo_scaled = {&kymo_side, spawn_singly, cross, in_crowd};
