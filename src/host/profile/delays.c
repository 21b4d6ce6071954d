/* Lists long passes and wake delays, and works out which tasks took their time. */
#include "host/profile/totals.h"

#include <stdlib.h>

static uint64_t start_of(const struct recording *recording, const struct holdup *holdup)
{
    return earlier_by(holdup->end_ns,
                      ticks_to_ns(recording, holdup->ticks + holdup->preempted_ticks));
}

/* Converts a noted pass or wait, and adds the task and executor rows that it refers to. */
static struct delay delay_from(struct profile *profile, const struct recording *recording,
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

    __uint128_t inside = inside_ns;

    add_to_sums(&wait->sums,
                (struct task_share){whole.task,
                                    (uint64_t)((whole.runs * inside + span_ns - 1) / span_ns),
                                    (uint64_t)(whole.run_ns * inside / span_ns)});
}

/* Adds the part of `whole`, spread from `start_ns` to `end_ns`, that falls within the wait. */
static void add_part(struct open_delay *wait, struct task_share whole, uint64_t start_ns,
                     uint64_t end_ns)
{
    add_share(wait, whole, overlap(wait->delay, start_ns, end_ns), end_ns - start_ns);
}

/* A run whose start and end are known. */
struct dated_run {
    struct task_share whole;
    uint64_t start_ns;
    uint64_t end_ns;
};

/* What preempted a run or a pass. */
static struct task_share preemption_in(uint64_t span_ns, uint64_t own_ns)
{
    return (struct task_share){SHARE_OF_INTERRUPTS, 0, earlier_by(span_ns, own_ns)};
}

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
    struct task_share preemption = preemption_in(span_ns, pass.duration_ns);

    for (size_t i = 0; i < runs->count && inside_ns != 0; i++) {
        const struct dated_run *run = &runs->items[i];
        uint64_t middle = run->start_ns + (run->end_ns - run->start_ns) / 2;

        if (middle < pass.start_ns || middle > end_ns)
            continue;
        preemption.run_ns =
            earlier_by(preemption.run_ns,
                       preemption_in(run->end_ns - run->start_ns, run->whole.run_ns).run_ns);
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
            add_share(wait, *share, earlier_of(inside_ns, span_ns), span_ns);
    }
    add_share(wait, preemption, earlier_of(inside_ns, span_ns), span_ns);
}

static void add_scaled(struct share_sums *sums, struct share_sums *parts, uint64_t total_ns)
{
    scale_sums(parts, total_ns);
    for (size_t i = 0; i < parts->list.count; i++)
        add_to_sums(sums, parts->list.items[i]);
}

/*
 * Totals do not say who preempted. So that time is split as among the interrupts in
 * the part of the wait that still has its events.
 */
static void name_preemption(struct share_sums *sums, const struct share_sums *seen)
{
    uint32_t index = id_map_get(&sums->index_by_task, SHARE_OF_INTERRUPTS);
    struct share_sums interrupts = {0};

    for (size_t i = 0; i < seen->list.count; i++) {
        if (is_interrupt_share(seen->list.items[i].task))
            add_to_sums(&interrupts, seen->list.items[i]);
    }
    if (index != NO_INDEX && total_of_sums(&interrupts) != 0) {
        uint64_t preempted_ns = sums->list.items[index].run_ns;

        sums->list.items[index].run_ns = 0;
        add_scaled(sums, &interrupts, preempted_ns);
    }
    share_sums_free(&interrupts);
}

/* Estimates the shares of a wait whose events are gone, from overlapping long runs and passes. */
static void estimate_shares(struct profile *profile, const struct recording *recording,
                            struct open_delay *seen)
{
    const struct holdup_table *passes = &recording->metadata.figures.holdups[KYMO_LONG_PASSES];
    struct delay *delay = seen->delay;
    dated_runs runs = list_dated_runs(profile, recording, delay->executor);
    struct open_delay wait = {.delay = delay};

    for (size_t i = 0; i < runs.count; i++) {
        const struct dated_run *run = &runs.items[i];

        if (overlap(delay, run->start_ns, run->end_ns) <= CLOCKS_DIFFER_NS)
            continue;
        add_part(&wait, run->whole, run->start_ns, run->end_ns);
        add_part(&wait, preemption_in(run->end_ns - run->start_ns, run->whole.run_ns),
                 run->start_ns, run->end_ns);
    }
    for (size_t i = 0; i < passes->list.count; i++) {
        const struct holdup *noted = &passes->list.items[i];

        if (noted->executor == delay->executor)
            add_rest_of_pass(&wait, delay_from(profile, recording, noted, true), noted->end_ns,
                             &runs);
    }
    name_preemption(&wait.sums, &seen->sums);
    /* Where the totals explain little, the part that has its events stands for the rest. */
    if (total_of_sums(&wait.sums) < delay->duration_ns - delay->duration_ns / 10)
        add_scaled(&wait.sums, &seen->sums, delay->duration_ns - total_of_sums(&wait.sums));
    settle_shares(&wait.sums, delay->duration_ns, SHARE_OF_UNKNOWN, delay->shares);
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
    while (tracker->ended < tracker->begun && tracker->waits.items[tracker->ended].has_ended)
        tracker->ended++;
}

void delays_take_run(struct delay_tracker *tracker, const struct run *run, uint64_t end_ns)
{
    advance(tracker, end_ns);
    for (size_t i = tracker->ended; i < tracker->begun; i++) {
        struct open_delay *wait = &tracker->waits.items[i];

        if (!wait->has_ended && wait->delay->executor == run->executor)
            add_part(wait, (struct task_share){run->task, 1, run->duration_ns}, run->start_ns,
                     end_ns);
    }
}

void delays_take_stretch(struct delay_tracker *tracker, const struct stretch *stretch,
                         uint32_t runner)
{
    advance(tracker, stretch->end_ns);
    for (size_t i = tracker->ended; i < tracker->begun; i++) {
        struct open_delay *wait = &tracker->waits.items[i];

        if (!wait->has_ended && wait->delay->executor == stretch->executor &&
            runner != stretch->executor)
            add_part(wait,
                     (struct task_share){stretch->task, stretch->is_first,
                                         stretch->end_ns - stretch->start_ns},
                     stretch->start_ns, stretch->end_ns);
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
        if (wait->has_ended || delay->executor != executor ||
            (node == delay->task ? ns + CLOCKS_DIFFER_NS < end_of(delay)
                                 : ns < end_of(delay) + SAME_MOMENT_NS))
            continue;
        delay->is_estimate = known_since_ns > delay->start_ns + CLOCKS_DIFFER_NS;
        wait->has_ended = true;
        if (!delay->is_estimate)
            settle_shares(&wait->sums, delay->duration_ns, SHARE_OF_UNKNOWN, delay->shares);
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

/* A task with a priority may have been starved in the same wait, whose shares the target kept. */
static bool takes_blame(const struct profile *profile, struct delay *delay)
{
    for (size_t i = 0; i < profile->problems.count; i++) {
        const struct problem *problem = &profile->problems.items[i];

        if (problem->kind == PROBLEM_STARVED && problem->task == delay->task &&
            overlap(delay, problem->start_ns, problem->start_ns + problem->duration_ns) >
                delay->duration_ns / 2) {
            memcpy(delay->shares, problem->blamed, sizeof delay->shares);
            return true;
        }
    }
    return false;
}

void delays_finish(struct delay_tracker *tracker, struct profile *profile,
                   const struct recording *recording, struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < tracker->waits.count; i++) {
        if (tracker->waits.items[i].delay->is_estimate &&
            !takes_blame(profile, tracker->waits.items[i].delay))
            estimate_shares(profile, recording, &tracker->waits.items[i]);
    }
    warn_if_incomplete(profile, recording, KYMO_LONG_PASSES, diagnostics);
    warn_if_incomplete(profile, recording, KYMO_LONG_WAITS, diagnostics);
}

void delays_free(struct delay_tracker *tracker)
{
    for (size_t i = 0; i < tracker->waits.count; i++)
        share_sums_free(&tracker->waits.items[i].sums);
    free(tracker->waits.items);
}
