/*
 * A slow copy has a ring's head from one moment and its slots from others, so a slot may hold an
 * item of an earlier or a later lap. Only times can tell. An anchor has a whole uptime, and the
 * items of its segment, which lasts until the next anchor, must lead there in order.
 */
#include "host/region/torn_rings.h"

#include "format/region_read.h"

/* Firmware writes an anchor after a tenth of a second, or this many ticks: KYMO_ANCHOR_TICKS. */
#define ANCHOR_TICKS_MAX (3u << 20)

struct ring_check {
    const struct kymo_region_view *view;
    uint32_t index;
    const struct kymo_ring *ring;
    /* The latest anchor when the head was copied. */
    struct kymo_anchor mark;
    uint64_t end;
    /* The longest time between two items of the segments that were found whole. */
    uint32_t longest_step;
};

struct anchor_item {
    uint64_t place;
    struct kymo_anchor anchor;
};

static const uint32_t *item(const struct ring_check *check, uint64_t place)
{
    return kymo_ring_item(check->view, check->index, place);
}

static uint32_t time_at(const struct ring_check *check, uint64_t place)
{
    return kymo_word_time(*item(check, place));
}

static uint32_t step_to(const struct ring_check *check, uint64_t place)
{
    return (time_at(check, place) - time_at(check, place - 1)) & KYMO_TIME_MASK;
}

static uint64_t data_at(const struct ring_check *check, uint64_t place)
{
    return item(check,
                place)[check->view->header->big_endian ? check->view->shape.word_size / 4 : 1];
}

/* Returns the first anchor from `place` on. If there is none, its place is the ring's end. */
static struct anchor_item next_anchor(const struct ring_check *check, uint64_t place)
{
    for (; place + 1 < check->end; place++) {
        if (kymo_word_event(*item(check, place)) != KYMO_EVENT_UPTIME_LOW ||
            kymo_word_event(*item(check, place + 1)) != KYMO_EVENT_UPTIME_HIGH)
            continue;

        uint64_t uptime = data_at(check, place + 1) << 32 | data_at(check, place);
        uint64_t counter = check->mark.counter -
                           kymo_uptime_to_ticks(kymo_ticks_between(uptime, check->mark.uptime),
                                                check->view->header->frequency);

        /* The uptime is rounded, and the item has the counter's exact low bits. */
        counter -= KYMO_TIME_WRAP / 2;
        counter += (time_at(check, place) - counter) & KYMO_TIME_MASK;
        return (struct anchor_item){place, {counter, uptime}};
    }
    return (struct anchor_item){.place = check->end};
}

static bool is_whole_segment(struct ring_check *check, struct anchor_item from,
                             struct anchor_item to)
{
    uint64_t ticks = 0;
    uint32_t longest = check->longest_step;

    if (to.anchor.uptime < from.anchor.uptime || to.anchor.uptime > check->mark.uptime)
        return false;
    /* A long silence lies between two anchors that follow each other at once. */
    if (to.place == from.place + 2)
        return step_to(check, from.place + 1) == 0;
    for (uint64_t place = from.place + 1; place <= to.place; place++) {
        uint32_t step = step_to(check, place);

        if (kymo_word_event(*item(check, place)) == KYMO_EVENT_EMPTY)
            return false;
        ticks += step;
        longest = step > longest ? step : longest;
    }
    if (ticks != to.anchor.counter - from.anchor.counter || ticks >= KYMO_TIME_WRAP)
        return false;
    check->longest_step = longest;
    return true;
}

/*
 * In a copy from the top down, the last slot is older than the first, and may be so by a lap. The
 * times then stay in order, but one step is as long as a lap, and so longer than all that follows.
 */
static bool may_skip_lap(const struct ring_check *check, struct anchor_item first,
                         struct anchor_item from, struct anchor_item to)
{
    uint64_t wrap = to.place & ~(uint64_t)(check->view->shape.ring_items - 1);

    return wrap > from.place &&
           (uint64_t)step_to(check, wrap) * 2 > check->mark.counter - first.anchor.counter;
}

/*
 * Where one lap meets the next the time jumps, and in a still copy that is at the head. A greater
 * jump elsewhere, and the greatest in the ring, is where the items of another lap begin.
 */
static bool is_usual_step(const struct ring_check *check, uint32_t step)
{
    return check->end <= check->view->shape.ring_items || step <= 2 * check->longest_step ||
           step <= step_to(check, check->end);
}

/* No anchor closes the items after the mark. They must come before the next is due. */
static bool is_whole_tail(const struct ring_check *check, uint64_t mark_place)
{
    uint32_t tenth = check->view->header->frequency / 10;
    uint64_t counter = check->mark.counter;
    uint64_t limit = counter + (tenth < ANCHOR_TICKS_MAX ? tenth : ANCHOR_TICKS_MAX);
    uint32_t jump = 0;

    for (uint64_t place = mark_place + 1; place < check->end; place++) {
        uint32_t step = step_to(check, place);

        counter += step;
        if (counter > limit || kymo_word_event(*item(check, place)) == KYMO_EVENT_EMPTY)
            return false;
        /* The writer's window opened with this very item, which vouches for those before it. */
        jump = counter == check->ring->window.start ? 0 : step > jump ? step : jump;
    }
    return is_usual_step(check, jump);
}

/* The items before the first anchor are the rest of a segment, and are judged as the tail is. */
static bool is_whole_start(const struct ring_check *check, uint64_t oldest, uint64_t anchor_place)
{
    uint64_t ticks = 0;
    uint32_t jump = 0;

    for (uint64_t place = oldest + 1; place <= anchor_place; place++) {
        uint32_t step = step_to(check, place);

        ticks += step;
        jump = step > jump ? step : jump;
    }
    return ticks < KYMO_TIME_WRAP && is_usual_step(check, jump);
}

/* Keeps the latest row of whole segments. */
static bool narrow_ring(const struct kymo_region_view *view, uint32_t index)
{
    struct kymo_ring *ring = &view->rings[index];
    struct kymo_anchor *mark = &ring->marks[ring->head & 1].anchor;
    struct ring_check check = {view, index, ring, *mark, kymo_ring_end(ring), 0};
    uint64_t oldest = kymo_ring_oldest(view, index);
    uint64_t start = oldest > ring->first ? oldest : ring->first;
    struct anchor_item first = next_anchor(&check, start);
    struct anchor_item from = first;
    struct anchor_item last = {check.end, *mark};
    uint64_t row = first.place;
    bool is_torn = false;

    if (ring->first >= check.end)
        return false;
    ring->oldest = check.end;
    for (struct anchor_item to; (to = next_anchor(&check, from.place + 2)).place < check.end;
         from = to) {
        if (!may_skip_lap(&check, first, from, to) && is_whole_segment(&check, from, to)) {
            ring->oldest = row;
            last = to;
        } else {
            row = to.place;
            is_torn = true;
        }
    }
    if (from.place < check.end && from.anchor.uptime == mark->uptime &&
        is_whole_tail(&check, from.place)) {
        is_torn = is_torn || !is_whole_start(&check, start, first.place);
        ring->oldest = is_torn ? row : start;
        return is_torn;
    }
    /* The last item dates the region, by its distance from the mark. */
    ring->ticked_at = ring->ticked_at > mark->counter ? ring->ticked_at : mark->counter;
    if (last.place == check.end) {
        kymo_ring_items(view, index)[((check.end - 1) & (view->shape.ring_items - 1)) *
                                     kymo_item_words(&view->shape)] =
            kymo_item_word(0, mark->counter);
    } else {
        ring->head = (last.place + 2) * 2 + ring->head % 2;
        *mark = last.anchor;
    }
    return true;
}

bool drop_torn_items(const struct kymo_region_view *view)
{
    bool is_torn = false;

    for (uint32_t i = 0; i < view->shape.rings; i++)
        is_torn |= narrow_ring(view, i);
    return is_torn;
}
