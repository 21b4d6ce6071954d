#include "hook_floor.h"

#include "floor_steps.h"

#include <sys/rseq.h>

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
    append(&(struct kymo_item){event, data}, 1, counter());
}

#if KYMO_HAS_RSEQ_COMMIT

static struct {
    struct kymo_port_state port;
    struct kymo_ring ring;
    uint64_t next_anchor;
} safe;

/* Stands for the slow way, which chooses a ring and writes a mark. */
__attribute__((noinline)) static void renew(uint64_t now)
{
    safe.port.rseq_offset = __rseq_offset;
    safe.port.id_offset = __rseq_offset + (ptrdiff_t)offsetof(struct rseq, cpu_id);
    safe.port.by_id[0].id = kymo_rseq_id(&safe.port);
    safe.next_anchor = now + (1u << 21);
}

void floor_record_safely(kymo_event event, uintptr_t data)
{
    const struct kymo_claim claim = {
        .ring = &safe.ring, .head = kymo_load(&safe.ring.head), .hold.choice = safe.port.by_id};
    uint64_t now = counter();

    if (kymo_unlikely(now >= safe.next_anchor) ||
        kymo_unlikely(!kymo_rseq_commit_one(&safe.port, &claim,
                                            region.items + claim.head / 2 % RING_ITEMS * 3,
                                            kymo_item_word(event, now), data)))
        renew(now);
}

#else

void floor_record_safely(kymo_event event, uintptr_t data)
{
    floor_record(event, data);
}

#endif

void floor_adopt(uintptr_t task, uint32_t node)
{
    slots[home_of(task)].task = task;
    kymo_store(&slots[home_of(task)].node, node % CELLS);
}

void floor_run_begin(uintptr_t task)
{
    uint32_t node = kymo_load(&slots[home_of(task)].node);
    uint64_t now = counter();

    append((struct kymo_item[]){{KYMO_OWN_RUN_TASK, task}, {KYMO_OWN_RUN_BEGIN, node}}, 2, now);
    move_on(&region.entry, KYMO_RUNNING_COPY, ticks_in(KYMO_RESTING_COPY, now), task,
            KYMO_PHASE_RUNNING, node);
}

void floor_run_end(void)
{
    uint64_t now = counter();
    uint64_t ticks = ticks_in(KYMO_RUNNING_COPY, now);

    append((struct kymo_item[]){{KYMO_OWN_RUN_LENGTH, ticks}, {KYMO_OWN_RUN_END, 0}}, 2, now);
    end_run(ticks);
}

__typeof__(epoll_wait) *floor_wait_below;

int floor_epoll_wait(int poller, struct epoll_event *events, int room, int timeout)
{
    uint64_t now = counter();
    uint64_t ticks = ticks_in(KYMO_RUNNING_COPY, now);

    append((struct kymo_item[]){{KYMO_OWN_RUN_LENGTH, ticks},
                                {KYMO_OWN_RUN_END, 0},
                                {KYMO_OWN_IDLE, 0}},
           3, now);
    end_run(ticks);

    int result = floor_wait_below(poller, events, room, timeout);

    now = counter();
    ticks = ticks_in(KYMO_RESTING_COPY, now);
    append((struct kymo_item[]){{KYMO_OWN_RUN_TASK, 1}, {KYMO_OWN_RUN_BEGIN, 1}}, 2, now);
    end_rest(&region.entry, ticks, ticks, 1, 1);
    return result;
}
