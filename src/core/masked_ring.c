#include "core/classes.h"
#include "core/nesting.h"
#include "core/ring.h"
#include "core/task_states.h"
#include "core/threads.h"

#if KYMO_ON_FIRMWARE

/* A ring has one writer and its counter does not drift, so it needs fewer marks than on Linux. */
#define MARK_INTERVAL (KYMO_RING_ITEMS / 4u)

/* Items on their way into a ring. */
struct batch {
    struct kymo_ring *ring;
    uint32_t head;
    uint32_t now;
};

__attribute__((noinline)) static void put(struct batch *batch, kymo_event event, uintptr_t data)
{
    kymo_put_item(kymo_slot_at_head(batch->head), kymo_item_word(event, batch->now), data);
    batch->head += 2;
}

static void commit(const struct batch *batch)
{
    uint64_t *head = &batch->ring->head;
    bool has_wrapped = batch->head < (uint32_t)*head;

    /* The low half first: a reader in between then finds too few items, never too many. */
    kymo_commit_in_window(batch->ring, batch->head);
    if (has_wrapped)
        kymo_store(kymo_high_half(head), *kymo_high_half(head) + 1);
}

__attribute__((noinline)) static uint64_t put_anchor(struct batch *batch, uint64_t counter)
{
    uint64_t uptime = kymo_port_uptime(counter);

    batch->now = (uint32_t)counter;
    put(batch, KYMO_EVENT_UPTIME_LOW, (uint32_t)uptime);
    put(batch, KYMO_EVENT_UPTIME_HIGH, (uint32_t)(uptime >> 32));
    return uptime;
}

static void put_run(struct batch *batch, const struct kymo_recorder *recorder)
{
    uint32_t executor = KYMO_LEAN ? UINT32_MAX : kymo_innermost_executor(recorder);
    uintptr_t task;
    uint32_t key;

    if (executor != UINT32_MAX) {
        const struct kymo_executor_state *run =
            kymo_executor_state(&kymo_view(recorder)->executors[executor]);

        task = (uintptr_t)run->task;
        key = kymo_run_key(executor, run->node);
    } else if (!KYMO_LEAN || !kymo_lean_run(&task, &key)) {
        return;
    }
    put(batch, KYMO_OWN_RUN_TASK, task);
    put(batch, KYMO_OWN_RUN_CONTINUES, key);
}

/* `age` is the time since the anchor before. */
static void write_mark(struct batch *batch, struct kymo_recorder *recorder, uint64_t now,
                       uint64_t age)
{
    struct kymo_ring *ring = batch->ring;
    kymo_event writer = ring->head == 0 ? KYMO_OWN_WRITER_ARRIVES : KYMO_OWN_WRITER_STAYS;

    if (!KYMO_ONE_CORE && recorder != NULL)
        kymo_keep_thread_logged(recorder, kymo_port_context());
    /* Events are dated backwards from the next anchor too, so a long silence begins with one. */
    if (writer == KYMO_OWN_WRITER_STAYS && age >= KYMO_TIME_WRAP)
        put_anchor(batch, now - age + KYMO_ANCHOR_TICKS);
    batch->head ^= 1;

    struct kymo_anchor *anchor = &ring->marks[batch->head & 1].anchor;

    anchor->counter = now;
    anchor->uptime = put_anchor(batch, now);
    put(batch, writer, kymo_this_core() + 1);
    if ((KYMO_WITH_ACCOUNTING || KYMO_LEAN) && kymo_is_on(KYMO_RUN_EVENTS))
        put_run(batch, recorder);
    /*
     * The next mark is due two items short of a multiple of the interval, so that a pair written in
     * a window wraps neither the ring nor the head.
     */
    kymo_store(&ring->window.due, (batch->head | (2 * MARK_INTERVAL - 1)) - 3);
    commit(batch);
}

uint64_t kymo_ring_write(struct kymo_recorder *recorder, struct kymo_item *items, size_t count,
                         struct kymo_interval *interval)
{
    kymo_port_hold hold = kymo_mask_interrupts();
    struct kymo_ring *ring = kymo_as_base(&kymo_view(NULL)->rings[kymo_this_core()]);
    uint64_t now = kymo_port_counter();
    struct batch batch = {ring, (uint32_t)ring->head, (uint32_t)now};
    uint64_t age = now - ring->marks[batch.head & 1].anchor.counter;

    if (batch.head >= kymo_load(&ring->window.due) || age >= KYMO_ANCHOR_TICKS) {
        write_mark(&batch, recorder, now, age);
        age = 0;
    }
    if (KYMO_WITH_ACCOUNTING && interval != NULL) {
        interval->taken = KYMO_WITH_NESTING ? *interval->taken_so_far : 0;
        if (interval->gives_length)
            items[0].data = kymo_length_data(kymo_interval_ticks(interval, now));
    }
    for (size_t i = 0; i < count; i++)
        put(&batch, items[i].event, items[i].data);
    commit(&batch);

    uint32_t left = KYMO_ANCHOR_TICKS - (uint32_t)age;

    left = left < KYMO_WINDOW_TICKS ? left : KYMO_WINDOW_TICKS;
    ring->window.start = now;
    kymo_store(&ring->window.length, left);
    if (KYMO_WITH_ACCOUNTING || KYMO_LEAN)
        kymo_store(&ring->window.length_for_runs,
                   kymo_is_on(KYMO_RUN_EVENTS) && (KYMO_LEAN || kymo_table_hooks == NULL) ? left
                                                                                          : 0);
    /* The head's low half may have wrapped. */
    if (kymo_load(&ring->window.due) - batch.head > 2 * MARK_INTERVAL)
        kymo_store(&ring->window.due, 0);
    kymo_restore_interrupts(hold);
    return now;
}

void kymo_invalidate_marks(const struct kymo_recorder *recorder)
{
    for (uint32_t core = 0; core < KYMO_CORES; core++)
        kymo_store(&kymo_view(recorder)->rings[core].window.due, 0);
}

#endif
