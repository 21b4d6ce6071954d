/* Makes slices that nest, even where events are missing or clocks disagree. */
#include "host/profile/tracker.h"

#include <stdlib.h>

#define INTERRUPTS_NESTED_MAX 32u
#define STATE_LANES_MAX 256u

/* Where an executor's next slice may start. */
struct floor {
    /* The end of all emitted slices, and the same without the open run's interrupts. */
    uint64_t all_ns;
    uint64_t outside_run_ns;
    uint64_t last_run_ns;
};

struct lane {
    struct attribution owner;
    /* When its open calls began. */
    LIST(uint64_t) starts;
    uint64_t last_ns;
    /* While the lane is free, this is the owner's next free lane, or NO_INDEX. */
    uint32_t next_free;
};

struct timeline {
    struct slice_sink sink;
    struct time_range range;
    LIST(struct floor) floors;
    LIST(struct lane) lanes;
    struct id_map free_lane_by_owner;
    uint64_t wakes;
};

struct timeline *timeline_open(struct slice_sink sink, struct time_range range)
{
    struct timeline *timeline = allocate(1, sizeof *timeline);

    timeline->sink = sink;
    timeline->range = range;
    return timeline;
}

void timeline_close(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->lanes.count; i++)
        free(timeline->lanes.items[i].starts.items);
    free(timeline->lanes.items);
    free(timeline->floors.items);
    id_map_free(&timeline->free_lane_by_owner);
    free(timeline);
}

static void emit_slice(const struct timeline *timeline, struct slice *slice)
{
    struct time_range range = timeline->range;

    if (!reaches_into(range, slice->start_ns, slice->end_ns))
        return;
    slice->is_partial |= slice->start_ns < range.first_ns || slice->end_ns > range.last_ns;
    slice->start_ns = clamp_to(range, slice->start_ns);
    slice->end_ns = clamp_to(range, slice->end_ns);
    timeline->sink.take(timeline->sink.context, slice);
}

static struct floor *floor_of(struct timeline *timeline, uint32_t executor)
{
    if (executor >= timeline->floors.count)
        LIST_EXTEND(timeline->floors, (size_t)executor + 1);
    return &timeline->floors.items[executor];
}

static void start_no_earlier(struct slice *slice, uint64_t ns)
{
    slice->start_ns = later_of(slice->start_ns, ns);
    slice->end_ns = later_of(slice->end_ns, slice->start_ns);
}

void timeline_run(struct timeline *timeline, struct slice run, bool holds_interrupts)
{
    struct floor *floor = floor_of(timeline, run.owner.executor);

    start_no_earlier(&run, holds_interrupts ? floor->outside_run_ns : floor->all_ns);
    floor->all_ns = floor->outside_run_ns = later_of(floor->all_ns, run.end_ns);
    floor->last_run_ns = floor->all_ns;
    emit_slice(timeline, &run);
}

void timeline_state(struct timeline *timeline, struct slice state)
{
    state.kind = SLICE_STATE;
    if (state.state.lane < STATE_LANES_MAX)
        emit_slice(timeline, &state);
}

void timeline_enter_interrupt(interrupt_stack *stack, uint32_t level, const struct event *entry)
{
    if (level >= INTERRUPTS_NESTED_MAX)
        return;
    if (level >= stack->count)
        LIST_EXTEND(*stack, (size_t)level + 1);
    stack->count = (size_t)level + 1;
    stack->items[level] =
        (struct open_interrupt){entry->ns, entry->data, entry->number == EVENT_IMPLIED, 0};
}

/* A handler may have begun or ended a run. The interrupt is then clipped so that it nests. */
static void fit_interrupt(struct timeline *timeline, struct slice *interrupt,
                          const struct interrupt_place *place)
{
    struct floor *floor = floor_of(timeline, place->owner.executor);

    start_no_earlier(interrupt,
                     later_of(floor->last_run_ns, place->is_in_run ? place->run_start_ns : 0));
    floor->all_ns = later_of(floor->all_ns, interrupt->end_ns);
    if (!place->is_in_run)
        floor->outside_run_ns = floor->all_ns;
}

void timeline_leave_interrupts(struct timeline *timeline, interrupt_stack *stack, uint32_t level,
                               struct interrupt_place place, uint64_t ns, const struct event *exit)
{
    while (stack->count > level) {
        const struct open_interrupt *open = &stack->items[--stack->count];
        struct slice interrupt = {
            .kind = SLICE_INTERRUPT,
            .owner = place.owner,
            .start_ns = open->start_ns,
            .end_ns = later_of(ns, open->start_ns),
            .depth = (uint32_t)earlier_by(stack->count, place.first_level) + place.is_in_run,
            .is_partial = open->is_implied || exit == NULL,
            .interrupt = {open->is_implied && exit != NULL ? exit->data : open->vector,
                          stack->count <= place.first_level},
        };

        interrupt.may_start_with_outer = interrupt.depth != 0;
        if (place.owner.executor != NO_INDEX)
            fit_interrupt(timeline, &interrupt, &place);
        emit_slice(timeline, &interrupt);
    }
}

static uint64_t key_of(struct attribution owner)
{
    return owner.task != NO_INDEX ? owner.task
           : owner.thread != 0    ? UINT64_C(1) << 32 | owner.thread
                                  : UINT64_C(2) << 32 | owner.executor;
}

static uint32_t take_lane(struct timeline *timeline, struct attribution owner)
{
    uint32_t lane = id_map_get(&timeline->free_lane_by_owner, key_of(owner));

    if (lane == NO_INDEX) {
        LIST_ADD(timeline->lanes)->owner = owner;
        return (uint32_t)timeline->lanes.count - 1;
    }
    if (timeline->lanes.items[lane].next_free != NO_INDEX)
        id_map_put(&timeline->free_lane_by_owner, key_of(owner),
                   timeline->lanes.items[lane].next_free);
    else
        id_map_remove(&timeline->free_lane_by_owner, key_of(owner));
    return lane;
}

uint32_t timeline_enter_call(struct timeline *timeline, uint32_t index, struct attribution owner,
                             uint64_t ns)
{
    if (index == NO_INDEX)
        index = take_lane(timeline, owner);

    struct lane *lane = &timeline->lanes.items[index];

    *LIST_ADD(lane->starts) = lane->last_ns = later_of(lane->last_ns, ns);
    return index;
}

void timeline_leave_call(struct timeline *timeline, struct slice call)
{
    struct lane *lane = &timeline->lanes.items[call.call.lane];

    call.owner = lane->owner;
    call.start_ns = lane->starts.items[--lane->starts.count];
    call.end_ns = lane->last_ns = later_of(lane->last_ns, call.end_ns);
    call.depth = (uint32_t)lane->starts.count;
    if (call.depth != 0) {
        call.may_start_with_outer =
            call.start_ns <= later_of(lane->starts.items[call.depth - 1], timeline->range.first_ns);
    } else {
        lane->next_free = id_map_get(&timeline->free_lane_by_owner, key_of(lane->owner));
        id_map_put(&timeline->free_lane_by_owner, key_of(lane->owner), call.call.lane);
    }
    emit_slice(timeline, &call);
}

uint64_t timeline_wake(struct timeline *timeline, struct attribution waker, uint32_t woken_task,
                       uint64_t ns, bool is_repeat)
{
    struct slice wake = {SLICE_WAKE, waker, ns, ns, .woken_task = woken_task};

    if (!is_in_range(timeline->range, ns))
        return 0;
    timeline->wakes++;
    wake.wake = is_repeat ? 0 : timeline->wakes;
    emit_slice(timeline, &wake);
    return wake.wake;
}

void timeline_gap(struct timeline *timeline, uint32_t executor, uint64_t start_ns, uint64_t end_ns,
                  uint64_t lost)
{
    struct slice gap = {SLICE_GAP, {NO_INDEX, executor, 0}, start_ns, end_ns, .lost = lost};

    start_no_earlier(&gap, start_ns);
    emit_slice(timeline, &gap);
}
