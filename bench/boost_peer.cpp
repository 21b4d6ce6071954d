/* The work of fiber_sides.h on Boost.Fiber, with its default scheduler. */
#include "fiber_sides.h"

#include <boost/fiber/buffered_channel.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/fixedsize_stack.hpp>
#include <boost/fiber/operations.hpp>
#include <boost/fiber/protected_fixedsize_stack.hpp>

namespace fibers = boost::fibers;

static void enter(void (*work)())
{
    work();
}

static void yield(unsigned count)
{
    auto take_turns = [count] {
        for (unsigned i = 0; i < count / 2; i++)
            boost::this_fiber::yield();
    };
    fibers::fiber other(take_turns);

    take_turns();
    other.join();
}

static void handoff(unsigned count)
{
    /* One of its places always stays empty. */
    fibers::buffered_channel<uintptr_t> there(2), back(2);
    uintptr_t number = 0;
    fibers::fiber other([&] {
        for (uintptr_t i = 0, item = 0; i < count / 2; i++) {
            there.pop(item);
            back.push(item + 1);
        }
    });

    for (unsigned i = 0; i < count / 2; i++) {
        there.push(number + 1);
        back.pop(number);
    }
    other.join();
    require(number == count, "hand over on Boost.Fiber");
}

template <typename Stack> static void spawn(unsigned count, unsigned at_once)
{
    static fibers::fiber spawned[BURST];
    unsigned runs = 0;

    for (unsigned done = 0; done < count; done += at_once) {
        for (unsigned i = 0; i < at_once; i++)
            spawned[i] = fibers::fiber(std::allocator_arg, Stack(STACK_SIZE), [&runs] { runs++; });
        for (unsigned i = 0; i < at_once; i++)
            spawned[i].join();
    }
    require(runs == count, "spawn on Boost.Fiber");
}

static void spawn_singly(unsigned count)
{
    unsigned runs = 0;

    for (unsigned i = 0; i < count; i++)
        fibers::fiber(std::allocator_arg, fibers::fixedsize_stack(STACK_SIZE), [&runs] {
            runs++;
        }).join();
    require(runs == count, "spawn on Boost.Fiber");
}

static void cross(unsigned count, bool asks)
{
    static fibers::buffered_channel<uintptr_t> there(2), back(2);
    uintptr_t number = 0;

    for (unsigned i = 0; i < count / 2; i++) {
        if (asks)
            there.push(number + 1);
        (asks ? back : there).pop(number);
        if (!asks)
            back.push(number + 1);
    }
    require(!asks || number == count, "hand over on Boost.Fiber");
}

static void in_crowd(void (*work)(void (*)()))
{
    static fibers::fiber others[CROWD - 1];
    bool is_over = false;

    for (auto &other : others)
        other = fibers::fiber(std::allocator_arg, fibers::fixedsize_stack(STACK_SIZE), [&is_over] {
            while (!is_over)
                boost::this_fiber::yield();
        });
    work([] { boost::this_fiber::yield(); });
    is_over = true;
    for (auto &other : others)
        other.join();
}

const side boost_side = {"boost", enter, yield, handoff, spawn<fibers::fixedsize_stack>};
const side guarded_boost_side = {"guarded_boost", enter, nullptr, nullptr,
                                 spawn<fibers::protected_fixedsize_stack>};
const scaled_side boost_scaled = {&boost_side, spawn_singly, cross, in_crowd};
