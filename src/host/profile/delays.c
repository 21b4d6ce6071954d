/* Lists long passes and wake delays, and works out which tasks took their time. */
#include "host/profile/totals.h"

#include <stdlib.h>

static uint64_t start_of(const struct recording *recording, const struct holdup *holdup)
{
    return earlier_by(holdup->end_ns,
                      ticks_to_ns(recording, holdup->ticks + holdup->preempted_ticks));
}

struct delay delay_from(struct profile *profile, const struct recording *recording,
                        const struct holdup *holdup, bool is_pass)
{
    const struct metadata *metadata = &recording->metadata;
    struct delay delay = {
        .executor = holdup->executor,
        .start_ns = start_of(recording, holdup),
        .duration_ns = ticks_to_ns(recording, holdup->ticks),
        .runs = is_pass ? holdup->runs_in_pass : 0,
        .is_open = holdup->is_open,
        .task = is_pass ? NO_INDEX : holdup->node,
        .waker = is_pass || holdup->waker == KYMO_NO_NODE ? NO_INDEX : (uint32_t)holdup->waker,
        .is_estimate = !is_pass,
    };

    executor_row(profile, metadata, holdup->executor);
    node_row(profile, metadata, holdup->node);
    if (delay.waker != NO_INDEX)
        node_row(profile, metadata, delay.waker);
    for (size_t i = 0; i < KYMO_FILLERS; i++) {
        const struct kymo_filler *share = &holdup->fillers[i];

        node_row(profile, metadata, share->node);
        delay.shares[i] =
            (struct task_share){share->node, share->runs, ticks_to_ns(recording, share->ticks)};
    }
    return delay;
}

static uint64_t overlap(const struct delay *delay, uint64_t start_ns, uint64_t end_ns)
{
    return earlier_by(end_ns < end_of(delay) ? end_ns : end_of(delay),
                      start_ns > delay->start_ns ? start_ns : delay->start_ns);
}

static void add_share(struct open_delay *wait, struct task_share whole, uint64_t inside_ns,
                      uint64_t span_ns)
{
    if (inside_ns == 0 || whole.run_ns == 0)
        return;

    uint32_t index = id_map_get(&wait->share_by_task, whole.task);
    __uint128_t inside = inside_ns;

    if (index == NO_INDEX) {
        index = (uint32_t)wait->shares.count;
        id_map_put(&wait->share_by_task, whole.task, index);
        LIST_ADD(wait->shares)->task = whole.task;
    }
    wait->shares.items[index].runs += (uint64_t)((whole.runs * inside + span_ns - 1) / span_ns);
    wait->shares.items[index].run_ns += (uint64_t)(whole.run_ns * inside / span_ns);
}

void add_part(struct open_delay *wait, struct task_share whole, uint64_t start_ns, uint64_t end_ns)
{
    add_share(wait, whole, overlap(wait->delay, start_ns, end_ns), end_ns - start_ns);
}

static int largest_first(const void *left, const void *right)
{
    const struct task_share *a = left;
    const struct task_share *b = right;

    return a->run_ns != b->run_ns ? RISING(b->run_ns, a->run_ns) : RISING(a->task, b->task);
}

void close_wait(struct open_delay *wait, bool keeps_shares)
{
    sort_items(wait->shares.items, wait->shares.count, sizeof(struct task_share), largest_first);
    for (size_t i = 0; keeps_shares && i < KYMO_FILLERS && i < wait->shares.count; i++)
        wait->delay->shares[i] = wait->shares.items[i];
    free(wait->shares.items);
    id_map_free(&wait->share_by_task);
    *wait = (struct open_delay){0};
}

/* A run whose start and end are known. */
struct dated_run {
    struct task_share whole;
    uint64_t start_ns;
    uint64_t end_ns;
};

typedef LIST(struct dated_run) dated_runs;

static void add_dated_run(dated_runs *runs, struct profile *profile,
                          const struct recording *recording, const struct holdup *run)
{
    node_row(profile, &recording->metadata, run->node);
    *LIST_ADD(*runs) = (struct dated_run){
        {run->node, 1, ticks_to_ns(recording, run->ticks)}, start_of(recording, run), run->end_ns};
}

static dated_runs list_dated_runs(struct profile *profile, const struct recording *recording,
                                  uint32_t executor)
{
    const struct recorded_figures *figures = &recording->metadata.figures;
    const struct holdup_table *noted = &figures->holdups[KYMO_LONG_RUNS];
    dated_runs runs = {0};

    for (size_t i = 0; i < noted->list.count; i++) {
        if (noted->list.items[i].executor == executor)
            add_dated_run(&runs, profile, recording, &noted->list.items[i]);
    }
    for (size_t i = 0; i < figures->executors.count; i++) {
        const struct kymo_executor_totals_note *totals = &figures->executors.items[i];

        if (totals->executor == executor && totals->phase == KYMO_PHASE_RUNNING &&
            !totals->has_ended)
            add_dated_run(&runs, profile, recording,
                          &(struct holdup){.node = totals->node,
                                           .ticks = totals->open_ticks,
                                           .preempted_ticks = totals->preempted_ticks,
                                           .end_ns = recording->metadata.process.end_ns});
    }
    return runs;
}

/* The pass's time outside its dated runs is spread evenly over the gaps between them. */
static void add_rest_of_pass(struct open_delay *wait, struct delay pass, uint64_t end_ns,
                             const dated_runs *runs)
{
    const struct delay *delay = wait->delay;
    uint64_t span_ns = earlier_by(end_ns, pass.start_ns);
    uint64_t inside_ns = overlap(delay, pass.start_ns, end_ns);

    for (size_t i = 0; i < runs->count && inside_ns != 0; i++) {
        const struct dated_run *run = &runs->items[i];
        uint64_t middle = run->start_ns + (run->end_ns - run->start_ns) / 2;

        if (middle < pass.start_ns || middle > end_ns)
            continue;
        span_ns = earlier_by(span_ns, run->end_ns - run->start_ns);
        inside_ns = earlier_by(inside_ns, overlap(delay, run->start_ns, run->end_ns));
        for (struct task_share *share = pass.shares; share < pass.shares + KYMO_FILLERS; share++) {
            if (share->task == run->whole.task) {
                share->runs = earlier_by(share->runs, 1);
                share->run_ns = earlier_by(share->run_ns, run->whole.run_ns);
            }
        }
    }
    for (struct task_share *share = pass.shares; share < pass.shares + KYMO_FILLERS; share++) {
        /* The woken task's own run comes after the wait, so it has no share of it. */
        bool ends_wait = share->task == delay->task && share->runs == 1 &&
                         end_ns + SAME_MOMENT_NS >= end_of(delay);

        if (share->runs != 0 && !ends_wait && inside_ns > CLOCKS_DIFFER_NS)
            add_share(wait, *share, inside_ns < span_ns ? inside_ns : span_ns, span_ns);
    }
}

void estimate_shares(struct profile *profile, const struct recording *recording,
                     struct delay *delay)
{
    const struct holdup_table *passes = &recording->metadata.figures.holdups[KYMO_LONG_PASSES];
    dated_runs runs = list_dated_runs(profile, recording, delay->executor);
    struct open_delay wait = {.delay = delay};

    for (size_t i = 0; i < runs.count; i++) {
        const struct dated_run *run = &runs.items[i];

        if (overlap(delay, run->start_ns, run->end_ns) > CLOCKS_DIFFER_NS)
            add_part(&wait, run->whole, run->start_ns, run->end_ns);
    }
    for (size_t i = 0; i < passes->list.count; i++) {
        const struct holdup *noted = &passes->list.items[i];

        if (noted->executor == delay->executor)
            add_rest_of_pass(&wait, delay_from(profile, recording, noted, true), noted->end_ns,
                             &runs);
    }
    close_wait(&wait, true);
    free(runs.items);
}

/* A pass that ended while the region was being copied appears both as open and in the table. */
static bool is_listed(const struct delays *delays, const struct delay *pass)
{
    for (size_t i = 0; i < delays->list.count; i++) {
        const struct delay *other = &delays->list.items[i];
        uint64_t middle = pass->start_ns + pass->duration_ns / 2;

        if (other->executor == pass->executor && other->start_ns < middle && middle < end_of(other))
            return true;
    }
    return false;
}

static void list_delays(struct delays *delays, struct profile *profile,
                        const struct recording *recording, enum kymo_holdup_kind kind)
{
    const struct holdup_table *noted = &recording->metadata.figures.holdups[kind];
    uint64_t open_count = 0;

    delays->default_count = noted->default_count;
    for (size_t i = noted->list.count; i-- > 0;) {
        struct delay delay =
            delay_from(profile, recording, &noted->list.items[i], kind == KYMO_LONG_PASSES);

        if (delay.duration_ns <= profile->stall_ns)
            break;
        if ((kind == KYMO_LONG_PASSES &&
             (profile->executors.items[delay.executor].may_block || is_listed(delays, &delay))) ||
            !reaches_into(profile->range, delay.start_ns, end_of(&delay)))
            continue;
        open_count += delay.is_open;
        if (delays->count++ < DELAYS_KEPT)
            *LIST_ADD(delays->list) = delay;
    }
    if (profile->stall_ns == DEFAULT_STALL_NS && !recording->metadata.was_joined &&
        !profile->is_filtered && profile->stall_ns < ticks_to_ns(recording, noted->floor_ticks) &&
        noted->default_count + open_count > delays->count)
        delays->count = noted->default_count + open_count;
}

static int earliest_first(const void *left, const void *right)
{
    return RISING(((const struct open_delay *)left)->delay->start_ns,
                  ((const struct open_delay *)right)->delay->start_ns);
}

void delays_init(struct delay_tracker *tracker, struct profile *profile,
                 const struct recording *recording)
{
    *tracker = (struct delay_tracker){0};
    list_delays(&profile->long_passes, profile, recording, KYMO_LONG_PASSES);
    list_delays(&profile->long_wakes, profile, recording, KYMO_LONG_WAITS);
    for (size_t i = 0; i < profile->long_wakes.list.count; i++)
        LIST_ADD(tracker->waits)->delay = &profile->long_wakes.list.items[i];
    sort_items(tracker->waits.items, tracker->waits.count, sizeof *tracker->waits.items,
               earliest_first);
}

static bool has_begun(const struct open_delay *wait, uint64_t ns)
{
    return wait->delay->start_ns < ns;
}

static void advance(struct delay_tracker *tracker, uint64_t ns)
{
    while (tracker->begun < tracker->waits.count &&
           has_begun(&tracker->waits.items[tracker->begun], ns))
        tracker->begun++;
    while (tracker->ended < tracker->begun && tracker->waits.items[tracker->ended].delay == NULL)
        tracker->ended++;
}

void delays_take_run(struct delay_tracker *tracker, const struct run *run, uint64_t end_ns)
{
    advance(tracker, end_ns);
    for (size_t i = tracker->ended; i < tracker->begun; i++) {
        struct open_delay *wait = &tracker->waits.items[i];

        if (wait->delay != NULL && wait->delay->executor == run->executor)
            add_part(wait, (struct task_share){run->task, 1, run->duration_ns}, run->start_ns,
                     end_ns);
    }
}

void delays_take_begin(struct delay_tracker *tracker, uint32_t executor, uint32_t node, uint64_t ns,
                       uint64_t known_since_ns)
{
    advance(tracker, ns);
    for (size_t i = tracker->ended; i < tracker->begun; i++) {
        struct open_delay *wait = &tracker->waits.items[i];
        struct delay *delay = wait->delay;

        /* A note and an event give slightly different times, so compare the node as well. */
        if (delay == NULL || delay->executor != executor ||
            (node == delay->task ? ns + CLOCKS_DIFFER_NS < end_of(delay)
                                 : ns < end_of(delay) + SAME_MOMENT_NS))
            continue;
        delay->is_estimate = known_since_ns > delay->start_ns + CLOCKS_DIFFER_NS;
        close_wait(wait, !delay->is_estimate);
    }
}

/* Returns false if the totals show that no such delay was over the threshold. */
static bool may_have_any(const struct profile *profile, enum kymo_holdup_kind kind)
{
    for (size_t i = 0; kind == KYMO_LONG_PASSES && i < profile->executors.count; i++) {
        const struct executor *executor = &profile->executors.items[i];

        if (executor->passes != 0 &&
            is_too_long(profile, executor, executor->run_ns + executor->overhead_ns))
            return true;
    }
    for (size_t i = 0; kind == KYMO_LONG_WAITS && i < profile->tasks.count; i++) {
        if (profile->tasks.items[i].max_wake_delay_ns > profile->stall_ns)
            return true;
    }
    return false;
}

static void warn_if_incomplete(const struct profile *profile, const struct recording *recording,
                               enum kymo_holdup_kind kind, struct diagnostics *diagnostics)
{
    const struct holdup_table *noted = &recording->metadata.figures.holdups[kind];
    uint64_t floor_ns = ticks_to_ns(recording, noted->floor_ticks);

    if ((profile->stall_ns != DEFAULT_STALL_NS || profile->is_filtered) &&
        profile->stall_ns < floor_ns && (noted->list.count != 0 || may_have_any(profile, kind)))
        warn_user(diagnostics, "%s shorter than %s are not all kept, so there may have been more",
                  kind == KYMO_LONG_PASSES ? "passes" : "wake delays",
                  duration_text(floor_ns).text);
}

void delays_finish(struct profile *profile, const struct recording *recording,
                   struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < profile->long_wakes.list.count; i++) {
        if (profile->long_wakes.list.items[i].is_estimate)
            estimate_shares(profile, recording, &profile->long_wakes.list.items[i]);
    }
    warn_if_incomplete(profile, recording, KYMO_LONG_PASSES, diagnostics);
    warn_if_incomplete(profile, recording, KYMO_LONG_WAITS, diagnostics);
}

void delays_free(struct delay_tracker *tracker)
{
    for (size_t i = 0; i < tracker->waits.count; i++)
        close_wait(&tracker->waits.items[i], false);
    free(tracker->waits.items);
}
