/* The executors that the page's timeline shows, and their slices. */
#include "host/export/html/timeline.h"

#include "host/model/rows.h"

#include <stdlib.h>

/* This many slices stay unmerged on each side of a stall, depending on its rank. */
#define WORST_STALLS 10u
#define WORST_REACH 500u
#define BAD_STALLS 100u
#define BAD_REACH 50u
#define OTHER_REACH 3u

/* All lanes share these counts: one for the end, and one beside each of the worst stalls. */
#define END_REACH 5000u
#define BESIDE_REACH 250u

struct lane_walk {
    struct page_lanes *lanes;
    const struct profile *profile;
    /* The process's first lane. */
    struct page_lane *first;
    /* By executor, with NULL for those left out. */
    struct page_lane **by_executor;
    bool is_counting;
};

static void choose_lanes(struct page_lanes *lanes, const struct session *first)
{
    const uint64_t stalled = UINT64_C(1) << 63;
    row_list rows = gather_rows(first->profile, EXECUTOR_ROWS);

    for (struct row *row = rows.items; rows.count > LANES_MAX && row != rows.items + rows.count;
         row++) {
        const struct profile *profile = row->profile;

        row->weight = profile->executors.items[row->index].run_ns & ~stalled;
        /* Go backwards, so that the longest stall sets the weight. */
        for (size_t i = profile->stalls.count; i-- > 0;) {
            if (profile->stalls.items[i].run.executor == row->index)
                row->weight = profile->stalls.items[i].run.duration_ns | stalled;
        }
    }
    sort_rows(&rows);
    lanes->left_out = earlier_by(rows.count, LANES_MAX);
    rows.count -= lanes->left_out;
    for (size_t i = 0; i < rows.count; i++)
        rows.items[i].weight = 0;
    sort_rows(&rows);
    for (size_t i = 0; i < rows.count; i++) {
        const struct session *process = session_of(first, rows.items[i].profile);
        bool shares_gaps = process->profile->target.is_kymo && i != 0 &&
                           rows.items[i - 1].profile == process->profile;
        size_t gaps_in = shares_gaps ? lanes->list.items[i - 1].gaps_in : i;

        *LIST_ADD(lanes->list) =
            (struct page_lane){process, (uint32_t)rows.items[i].index, .gaps_in = gaps_in};
    }
    free(rows.items);
}

struct page_lane *find_lane(const struct page_lanes *lanes, const struct profile *profile,
                            uint32_t executor)
{
    for (size_t i = 0; i < lanes->list.count; i++) {
        if (lanes->list.items[i].process->profile == profile &&
            lanes->list.items[i].executor == executor)
            return &lanes->list.items[i];
    }
    return NULL;
}

static void focus_on(const struct page_lanes *lanes, struct page_lane *lane, uint64_t ns,
                     uint64_t reach)
{
    *LIST_ADD(lane->runs.foci) = (struct focus){offset_in(lanes, ns), reach};
    if (reach > OTHER_REACH)
        *LIST_ADD(lane->interrupts.foci) = (struct focus){offset_in(lanes, ns), reach / 4};
}

static void add_foci(const struct page_lanes *lanes, struct page_lane *lane, const row_list *stalls)
{
    const struct profile *profile = lane->process->profile;
    size_t count = lanes->list.count;

    focus_on(lanes, lane, profile->fatal.happened ? profile->fatal.ns : UINT64_MAX,
             END_REACH / count);
    for (size_t i = 0; i < stalls->count; i++) {
        const struct row *row = &stalls->items[i];
        const struct run *run = &stall_of(row)->run;
        uint64_t middle_ns = run->start_ns + (run->end_ns - run->start_ns) / 2;

        if (row->profile == lane->process->profile && run->executor == lane->executor) {
            focus_on(lanes, lane, middle_ns,
                     i < WORST_STALLS ? WORST_REACH
                     : i < BAD_STALLS ? BAD_REACH
                                      : OTHER_REACH);
        } else if (i < WORST_STALLS && count <= BESIDE_REACH) {
            focus_on(lanes, lane, run->start_ns, BESIDE_REACH / count);
            focus_on(lanes, lane, run->end_ns, BESIDE_REACH / count);
        }
    }
    strip_begin_counting(&lane->runs);
    strip_begin_counting(&lane->interrupts);
}

#define WAIT_NAMES_MAX 256u

static uint64_t wait_name(struct page_lanes *lanes, const struct slice *state)
{
    struct short_text name = state_name(state);
    size_t index = 0;

    if (lanes->waits.count >= WAIT_NAMES_MAX)
        name = state_name(&(struct slice){.state.activity = state->state.activity});
    while (index < lanes->waits.count && strcmp(lanes->waits.items[index].text, name.text) != 0)
        index++;
    if (index == lanes->waits.count)
        *LIST_ADD(lanes->waits) = name;
    return index | NAME_IS_WAIT;
}

/* The first walk makes a task's lane when it meets the task. */
static struct strip *strip_of_state(const struct lane_walk *walk, const struct slice *state,
                                    struct piece *piece)
{
    struct page_lanes *lanes = walk->lanes;
    size_t index = 0;

    while (index < lanes->tasks.count &&
           (lanes->tasks.items[index].process != walk->first->process ||
            lanes->tasks.items[index].number != state->state.lane))
        index++;
    if (index == TASK_LANES_MAX)
        return NULL;
    if (index == lanes->tasks.count) {
        struct task_lane *added = LIST_ADD(lanes->tasks);

        *added =
            (struct task_lane){walk->first->process, state->state.lane, .task = state->owner.task};
        *LIST_ADD(added->runs.foci) = *LIST_ADD(added->waits.foci) =
            (struct focus){UINT64_MAX, END_REACH / TASK_LANES_MAX};
    }

    struct task_lane *lane = &lanes->tasks.items[index];

    piece->name =
        state->state.activity == TASK_RUNNING ? state->owner.task : wait_name(lanes, state);
    return state->state.activity == TASK_RUNNING ? &lane->runs : &lane->waits;
}

/* NULL for a slice that the page does not show. */
static struct strip *strip_of(const struct lane_walk *walk, const struct slice *slice,
                              struct piece *piece)
{
    uint32_t executor = slice->owner.executor;
    struct page_lane *lane =
        executor < walk->profile->executors.count ? walk->by_executor[executor] : NULL;

    if (slice->kind == SLICE_GAP && executor == NO_INDEX)
        return &walk->first->gaps;
    if (slice->kind == SLICE_STATE)
        return strip_of_state(walk, slice, piece);
    if (lane == NULL)
        return NULL;
    switch (slice->kind) {
    case SLICE_RUN:
        piece->name = slice->owner.task;
        piece->own_ns = slice->run.own_ns;
        return walk->profile->tasks.items[slice->owner.task].is_idle ? NULL : &lane->runs;
    case SLICE_INTERRUPT:
        piece->name = (slice->interrupt.vector & ~NAME_IS_WAIT) | NAME_IS_INTERRUPT;
        return slice->interrupt.is_outermost ? &lane->interrupts : NULL;
    case SLICE_GAP:
        return &lane->gaps;
    default:
        return NULL;
    }
}

static void take_slice(void *context, const struct slice *slice)
{
    const struct lane_walk *walk = context;
    struct piece piece = {.start_ns = offset_in(walk->lanes, slice->start_ns),
                          .end_ns = offset_in(walk->lanes, slice->end_ns)};

    piece.own_ns = piece.end_ns - piece.start_ns;

    struct strip *strip = strip_of(walk, slice, &piece);

    if (strip != NULL && walk->is_counting)
        strip_count(strip, piece, &walk->lanes->joins);
    else if (strip != NULL)
        strip_add(strip, piece, walk->lanes->level);
}

static bool walk_lanes(struct page_lanes *lanes, bool is_counting)
{
    bool done = true;

    for (size_t next = 0; done && next < lanes->list.count;) {
        struct page_lane *first = &lanes->list.items[next];
        const struct profile *profile = first->process->profile;
        struct lane_walk walk = {lanes, profile, first,
                                 allocate(profile->executors.count, sizeof(struct page_lane *)),
                                 is_counting};

        for (; next < lanes->list.count && lanes->list.items[next].process == first->process;
             next++)
            walk.by_executor[lanes->list.items[next].executor] = &lanes->list.items[next];
        done = walk_slices(first->process, (struct slice_sink){take_slice, &walk}, NULL);
        free(walk.by_executor);
    }
    return done;
}

bool lanes_open(struct page_lanes *lanes, const struct session *first, const row_list *stalls)
{
    *lanes = (struct page_lanes){.range = drawn_range(first->profile)};
    choose_lanes(lanes, first);
    for (size_t i = 0; i < lanes->list.count; i++)
        add_foci(lanes, &lanes->list.items[i], stalls);
    return walk_lanes(lanes, true);
}

bool lanes_fill(struct page_lanes *lanes, uint64_t items)
{
    lanes->level = level_for(&lanes->joins, items);
    for (size_t i = 0; i < lanes->list.count; i++) {
        strip_begin_making(&lanes->list.items[i].runs);
        strip_begin_making(&lanes->list.items[i].interrupts);
        strip_begin_making(&lanes->list.items[i].gaps);
    }
    for (size_t i = 0; i < lanes->tasks.count; i++) {
        strip_begin_making(&lanes->tasks.items[i].runs);
        strip_begin_making(&lanes->tasks.items[i].waits);
    }
    return walk_lanes(lanes, false);
}

void lanes_free(struct page_lanes *lanes)
{
    for (size_t i = 0; i < lanes->list.count; i++) {
        strip_free(&lanes->list.items[i].runs);
        strip_free(&lanes->list.items[i].interrupts);
        strip_free(&lanes->list.items[i].gaps);
    }
    for (size_t i = 0; i < lanes->tasks.count; i++) {
        strip_free(&lanes->tasks.items[i].runs);
        strip_free(&lanes->tasks.items[i].waits);
    }
    free(lanes->tasks.items);
    free(lanes->waits.items);
    free(lanes->list.items);
}
