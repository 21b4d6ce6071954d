/*
 * The least that a recorded yield and handoff could take: kymo's bare switch of stacks, the counter
 * reads and locks that its design needs, and a plain store for each word that the region must get.
 * There is no queue, no check and no arithmetic.
 */
#include "fiber/context.h"
#include "fiber_sides.h"
#include "rounds.h"

/* Four items and the head 9, rseq 2, a node's totals 7, the executor's states 11, dispatches 1. */
#define SWITCH_WORDS 30u
/* Two items and the head 5, rseq 2, the wake totals 5, the group's figures 3, a new pass 6. */
#define WAKE_WORDS 21u

static _Alignas(64) volatile uint64_t words[SWITCH_WORDS + WAKE_WORDS];
static spinlock channel_lock, group_lock;
static void *first, *second;

HOT void pass_lock(spinlock *lock)
{
    require(spin_try_unannounced(lock), "lock");
    spin_unlock_unannounced(lock);
}

HOT void record(unsigned from, unsigned count)
{
    read_counter_once();
#pragma GCC unroll 32
    for (unsigned i = 0; i < count; i++)
        words[from + i] = 0;
}

/* Both stacks come through the same calls, so every return is guessed right. */
__attribute__((noinline)) static void take_turns(bool hands_over, bool is_first, unsigned count)
{
    for (unsigned i = 0; i < count; i++) {
        if (hands_over) {
            pass_lock(&channel_lock);
            pass_lock(&group_lock);
            record(SWITCH_WORDS, WAKE_WORDS);
            pass_lock(&channel_lock);
        }
        pass_lock(&group_lock);
        record(0, SWITCH_WORDS);
        kymo_switch_stacks(is_first ? &first : &second, is_first ? second : first,
                           (void *)(uintptr_t)hands_over);
    }
}

static void run_second(void *hands_over)
{
    take_turns(hands_over != NULL, false, UINT32_MAX);
}

static void run_both(bool hands_over, unsigned count)
{
    static _Alignas(64) char stack[STACK_SIZE];

    second = kymo_prepare_stack(stack + sizeof stack, run_second);
    take_turns(hands_over, true, count / 2);
}

static void enter(void (*work)(void))
{
    work();
}

static void yield(unsigned count)
{
    run_both(false, count);
}

static void handoff(unsigned count)
{
    run_both(true, count);
}

const struct side floor_side = {"floor", enter, yield, handoff, NULL};
