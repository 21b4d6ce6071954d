#include "hook_floor.h"

#include "floor_steps.h"

/* As many as libkymo has by default, with only what a search must read. */
#define TASK_SLOTS 65536u

static struct {
    uintptr_t task;
    uint32_t node;
} slots[TASK_SLOTS];

KYMO_HOT uint32_t home_of(uintptr_t task)
{
    return kymo_task_home(NULL, 0, task) % TASK_SLOTS;
}

void floor_record(kymo_event event, uintptr_t data)
{
    append((struct kymo_item[4]){{event, data}}, 1, counter());
}

void floor_adopt(uintptr_t task, uint32_t node)
{
    slots[home_of(task)].task = task;
    kymo_store(&slots[home_of(task)].node, node % CELLS);
}

void floor_run_begin(uintptr_t task)
{
    uint32_t node = kymo_load(&slots[home_of(task)].node);
    uint64_t now = counter();

    append((struct kymo_item[4]){{KYMO_OWN_RUN_TASK, task}, {KYMO_OWN_RUN_BEGIN, node}}, 2, now);
    move_on(&region.entry, KYMO_RUNNING_COPY, ticks_in(KYMO_RESTING_COPY, now), task,
            KYMO_PHASE_RUNNING, node);
}

void floor_run_end(void)
{
    uint64_t now = counter();
    uint64_t ticks = ticks_in(KYMO_RUNNING_COPY, now);

    append((struct kymo_item[4]){{KYMO_OWN_RUN_LENGTH, ticks}, {KYMO_OWN_RUN_END, 0}}, 2, now);
    end_run(ticks);
}

__typeof__(epoll_wait) *floor_wait_below;

int floor_epoll_wait(int poller, struct epoll_event *events, int room, int timeout)
{
    static KYMO_THREAD_LOCAL struct {
        const void *site, *depth;
        int poller;
    } loop;
    const void *site = __builtin_return_address(0), *depth = __builtin_dwarf_cfa();

    /* A wait in a handler must not end the loop's turn. */
    if (kymo_unlikely(loop.site != site) || kymo_unlikely(loop.depth != depth) ||
        kymo_unlikely(loop.poller != poller)) {
        loop = (__typeof__(loop)){site, depth, poller};
        return floor_wait_below(poller, events, room, timeout);
    }

    uint64_t now = counter();
    uint64_t ticks = ticks_in(KYMO_RUNNING_COPY, now);

    append((struct kymo_item[4]){{KYMO_OWN_RUN_LENGTH, ticks},
                                 {KYMO_OWN_RUN_END, 0},
                                 {KYMO_OWN_IDLE, 0}},
           3, now);
    end_run(ticks);

    int result = floor_wait_below(poller, events, room, timeout);

    now = counter();
    ticks = ticks_in(KYMO_RESTING_COPY, now);
    append((struct kymo_item[4]){{KYMO_OWN_RUN_TASK, 1}, {KYMO_OWN_RUN_BEGIN, 1}}, 2, now);
    end_rest(&region.entry, ticks, ticks, 1, 1);
    return result;
}
