#include "core/ring.h"

#include "core/classes.h"
#include "core/nesting.h"
#include "core/threads.h"
#include "core/totals.h"

#if !KYMO_ON_FIRMWARE

/* The uptime pair, the writer, its task and its run. */
#define MARK_ITEMS_MAX 5u

/* Enough reads to outlast one anchor interval's drift, yet a limit if the clock has stopped. */
#define CLOCK_TRIES 256u

void kymo_ring_append(const struct kymo_recorder *recorder, struct kymo_claim *claim,
                      const struct kymo_item *items, size_t count,
                      const struct kymo_ring_mark *mark)
{
    const size_t words = 1 + sizeof(uintptr_t) / 4;
    uint64_t head = claim->head;

    /* A reader that sees these stores must also see the head before them: kymo_ring_oldest. */
    kymo_fence_release();
    for (size_t i = 0; i < count; i++, head += 2) {
        uint32_t *slot = claim->items + (size_t)(head / 2 & recorder->ring_mask) * words;

        kymo_store(slot, kymo_item_word(items[i].event, claim->now));
        kymo_copy_shared(slot + 1, &items[i].data, sizeof items[i].data);
    }
    if (mark != NULL) {
        head ^= 1;
        kymo_copy_shared(&claim->ring->marks[head & 1], mark, sizeof *mark);
    }
    /* Partner: kymo_ring_end. */
    kymo_fence_release();
    kymo_store_64(&claim->ring->head, head);
    claim->head = head;
}

/* The latest uptime that a reader can have given to an event that followed `anchor`. */
static uint64_t uptime_reached(const struct kymo_recorder *recorder, struct kymo_anchor anchor,
                               uint64_t now)
{
    uint64_t ticks = now - anchor.counter;

    return anchor.uptime + kymo_ticks_to_uptime(recorder, ticks < recorder->anchor_interval
                                                              ? ticks
                                                              : recorder->anchor_interval);
}

/*
 * A counter that runs a little fast dates events ahead of the clock. Waiting for the clock to catch
 * up keeps the ring, and a thread that comes from another ring, in order.
 */
static struct kymo_anchor next_anchor(const struct kymo_recorder *recorder,
                                      struct kymo_anchor of_ring, struct kymo_anchor of_thread,
                                      uint64_t now)
{
    uint64_t ring_reached = uptime_reached(recorder, of_ring, now);
    uint64_t thread_reached = uptime_reached(recorder, of_thread, now);
    uint64_t reached = ring_reached > thread_reached ? ring_reached : thread_reached;
    struct kymo_anchor anchor = kymo_port_clock();

    for (unsigned tries = 0; anchor.uptime <= reached && tries < CLOCK_TRIES; tries++)
        anchor = kymo_port_clock();
    return anchor;
}

static size_t add_uptime(struct kymo_item *items, uint64_t uptime)
{
    items[0] = (struct kymo_item){KYMO_EVENT_UPTIME_LOW, (uint32_t)uptime};
    items[1] = (struct kymo_item){KYMO_EVENT_UPTIME_HIGH, (uint32_t)(uptime >> 32)};
    return 2;
}

/*
 * Once their own anchor is overwritten, events are dated backwards from the next one. That fails
 * across a gap longer than a wrap, so this writes an anchor at the start of such a gap.
 */
static bool anchor_before_gap(const struct kymo_recorder *recorder, struct kymo_claim *claim,
                              struct kymo_ring_mark *mark)
{
    struct kymo_item items[2];

    mark->anchor.counter += recorder->anchor_interval;
    mark->anchor.uptime += kymo_ticks_to_uptime(recorder, recorder->anchor_interval);
    /* No event follows this anchor, so nothing is left to close. */
    mark->due = 0;
    claim->now = mark->anchor.counter;
    return kymo_port_commit(recorder, claim, items, add_uptime(items, mark->anchor.uptime), mark);
}

static size_t add_writer(const struct kymo_recorder *recorder, struct kymo_item *items,
                         kymo_event how)
{
    uint32_t executor = KYMO_WITH_ACCOUNTING && kymo_is_on(KYMO_RUN_EVENTS)
                            ? kymo_innermost_executor(recorder)
                            : UINT32_MAX;

    items[0] = (struct kymo_item){how, kymo_port_context()->thread};
    if (executor == UINT32_MAX || recorder->view.executors[executor].set == KYMO_SET_OF_SELF)
        return 1;

    const struct kymo_executor_state *run =
        kymo_executor_state(&recorder->view.executors[executor]);

    items[1] = (struct kymo_item){KYMO_OWN_RUN_TASK, (uintptr_t)run->task};
    items[2] = (struct kymo_item){KYMO_OWN_RUN_CONTINUES, kymo_run_key(executor, run->node)};
    return 3;
}

static bool write_mark(struct kymo_recorder *recorder, struct kymo_claim *claim)
{
    struct kymo_context *context = kymo_port_context();
    struct kymo_item items[MARK_ITEMS_MAX];
    struct kymo_ring_mark mark;
    size_t count = 0;

    kymo_keep_thread_logged(recorder, context);
    if (context->ring != claim->ring || context->writer >> 32 != context->thread) {
        context->writer = (uint64_t)context->thread << 32 | (uint32_t)(context->writer + 1);
        context->ring = claim->ring;
    }
    kymo_copy_shared(&mark, &claim->ring->marks[claim->head & 1], sizeof mark);

    uint64_t writer = context->writer;
    bool arrives = context->marked_writer != writer;
    kymo_event how = arrives                 ? KYMO_OWN_WRITER_ARRIVES
                     : mark.writer != writer ? KYMO_OWN_WRITER_RESUMES
                                             : KYMO_OWN_WRITER_STAYS;

    if (arrives || claim->head >= mark.due ||
        claim->now - mark.anchor.counter >= recorder->anchor_interval) {
        struct kymo_anchor anchor = next_anchor(recorder, mark.anchor, context->anchor, claim->now);

        if (mark.due != 0 && anchor.counter - mark.anchor.counter >= KYMO_TIME_WRAP &&
            !anchor_before_gap(recorder, claim, &mark))
            return false;
        mark.anchor = anchor;
        mark.due = claim->head + 2 * (uint64_t)recorder->mark_interval;
        claim->now = anchor.counter;
        count = add_uptime(items, anchor.uptime);
    }
    mark.writer = writer;
    count += add_writer(recorder, items + count, how);
    if (!kymo_port_commit(recorder, claim, items, count, &mark))
        return false;
    context->anchor = mark.anchor;
    context->marked_writer = writer;
    return true;
}

uint64_t kymo_ring_write(struct kymo_recorder *recorder, struct kymo_item *items, size_t count,
                         struct kymo_interval *interval)
{
    struct kymo_claim claim;

    kymo_register_thread(recorder);
    for (unsigned failures = 0;; failures++) {
        if (interval != NULL)
            kymo_interval_before(interval);
        kymo_port_claim(recorder, &claim, failures);

        bool written = (kymo_mark_covers(recorder, &claim) || write_mark(recorder, &claim)) &&
                       (interval == NULL || kymo_interval_after(interval));

        if (interval != NULL && interval->gives_length)
            items[0].data = kymo_length_data(kymo_interval_ticks(interval, claim.now));
        written = written && (count == 0 || kymo_port_commit(recorder, &claim, items, count, NULL));
        kymo_port_release(&claim);
        if (written)
            return claim.now;
    }
}

void kymo_invalidate_marks(const struct kymo_recorder *recorder)
{
    for (uint32_t i = 0; i < recorder->view.shape.rings; i++) {
        kymo_store_64(&recorder->view.rings[i].marks[0].writer, UINT64_MAX);
        kymo_store_64(&recorder->view.rings[i].marks[1].writer, UINT64_MAX);
    }
}

#endif
