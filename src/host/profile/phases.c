/* Tracks each executor's phase from its events: running, idle or between runs. */
#include "host/profile/runs.h"

#include <stdlib.h>

struct executor_state *phase_of(struct phases *phases, uint32_t executor)
{
    executor_row(phases->profile, &phases->recording->metadata, executor);
    while (phases->executors.count <= executor)
        LIST_ADD(phases->executors)->writer = NO_INDEX;
    return &phases->executors.items[executor];
}

/* Emits a run. If `is_known`, it is the current run, and `state` adds what its events showed. */
static void emit_with_state(struct phases *phases, const struct executor_state *state,
                            bool is_known, struct seen_run run)
{
    if (is_known) {
        run.holds_interrupts = true;
        run.wake = state->wake;
        /* A start that was computed from the length is too late if the run was preempted. */
        run.whole.start_ns = earlier_of(run.whole.start_ns, state->since);
    }
    emit_long_runs(phases, run.whole.executor, run.whole.start_ns);
    emit_run(phases, run, is_known ? state->preempted : (struct range_time){0});
}

/* Bills a run whose end event was not seen. Where there are totals, they have it in full. */
static void bill_unended_run(struct phases *phases, struct run run)
{
    struct profile *profile = phases->profile;
    struct executor *executor = &profile->executors.items[run.executor];

    if (uses_totals(profile, phases->recording))
        return;
    if (run.duration_ns > profile->stall_ns)
        add_stall(profile, run);
    if (profile->is_filtered)
        return;
    executor->unnamed_ns += run.task == KYMO_NODE_UNNAMED ? run.duration_ns : 0;
    bill_run(profile, run.task, executor, run.duration_ns, run.start_ns + run.duration_ns);
    if (run.is_open) {
        executor->current = run.task;
        executor->running_ns = run.duration_ns;
        executor->running_until_ns = run.end_ns;
    }
}

void close_phase(struct phases *phases, uint32_t index, uint64_t ns, bool is_last)
{
    struct executor_state *state = &phases->executors.items[index];
    struct executor *executor = &phases->profile->executors.items[index];
    uint64_t end_ns = later_of(state->has_gap ? state->seen_ns : ns, state->since);

    if (state->phase == KYMO_PHASE_IDLE) {
        executor->idle_ns += overlap_with(phases->profile->range, state->since, end_ns);
    } else if (state->phase == KYMO_PHASE_BETWEEN_RUNS) {
        executor->overhead_ns += overlap_with(phases->profile->range, state->since, end_ns);
    } else if (state->phase == KYMO_PHASE_RUNNING) {
        struct run run = {state->node,
                          index,
                          state->since,
                          end_ns,
                          end_ns - state->since,
                          state->task_id,
                          is_last && !state->has_gap};
        bool is_whole = restore_run_end(phases, &run);

        if (!is_whole)
            bill_unended_run(phases, run);
        if (follows_each_run(phases) && (state->saw_begin || run.duration_ns != 0))
            emit_with_state(phases, state, true,
                            (struct seen_run){run, .has_begin = state->saw_begin || is_whole,
                                              .has_end = is_whole});
    }
    state->phase = KYMO_PHASE_UNSTARTED;
}

void mark_gap(struct phases *phases, uint32_t executor, uint64_t seen_ns)
{
    struct executor_state *state = &phases->executors.items[executor];

    if (!state->has_gap)
        state->seen_ns = seen_ns;
    state->has_gap = true;
}

/* Whether the run that the executor is in is one of `node` that began at about `start_ns`. */
static bool is_in_that_run(const struct executor_state *state, uint32_t node, uint64_t start_ns)
{
    return state->phase == KYMO_PHASE_RUNNING && state->node == node &&
           (!state->has_gap || start_ns <= state->seen_ns + SAME_MOMENT_NS);
}

/* A 32-bit item saturates, so the ticks of a longer run must come from elsewhere. */
static uint64_t full_run_ticks(struct phases *phases, const struct executor_state *state,
                               const struct hook *hook)
{
    const struct recording *recording = phases->recording;

    if (recording->format.size != 8 || hook->run_ticks != UINT32_MAX)
        return hook->run_ticks;

    uint64_t ticks = find_overlong_run(&phases->longest, hook->executor, hook->ns);

    if (ticks != 0)
        return ticks;
    phases->has_overlong_run = true;
    if (state->phase == KYMO_PHASE_RUNNING && state->node == hook->node && !state->has_gap)
        ticks = (uint64_t)((__uint128_t)earlier_by(hook->ns, state->since) * recording->frequency /
                           1000000000u);
    return ticks > UINT32_MAX ? ticks : UINT32_MAX;
}

static void end_run(struct phases *phases, struct executor_state *state, const struct hook *hook)
{
    struct profile *profile = phases->profile;
    struct executor *executor = &profile->executors.items[hook->executor];
    uint64_t ticks = full_run_ticks(phases, state, hook);
    uint64_t length = ticks_to_ns(phases->recording, ticks);
    uint64_t start = earlier_by(hook->ns, length);
    bool is_known = is_in_that_run(state, hook->node, start);

    if (!is_known) {
        /* The agent may write no begin for a turn. The executor was idle until the run started. */
        mark_gap(phases, hook->executor, state->phase == KYMO_PHASE_IDLE ? start : state->since);
        close_phase(phases, hook->executor, hook->ns, false);
    } else if (state->saw_begin && !state->has_gap) {
        start = state->since;
    }

    struct run run = {
        hook->node, hook->executor, start, hook->ns, length, is_known ? state->task_id : 0, false};

    if (start < state->known_since_ns)
        state->known_since_ns = start;
    delays_take_run(&phases->delays, &run, hook->ns);
    if (length > profile->stall_ns || follows_each_run(phases))
        match_longest_run(&phases->longest, hook->executor, ticks, hook->ns);
    if (length > profile->stall_ns)
        add_stall(profile, run);
    if (follows_each_run(phases))
        emit_with_state(
            phases, state, is_known,
            (struct seen_run){run, .has_begin = true, .has_end = true, .reason = hook->reason});
    if (profile->is_filtered)
        return;
    if (differ_by_preemption(hook->ns - start, length))
        executor->interrupt_ns += hook->ns - start - length;
    executor->unnamed_ns += hook->node == KYMO_NODE_UNNAMED ? length : 0;
    bill_run(profile, hook->node, executor, length, hook->ns);
}

/* Moves the whole of the open run to its new node. */
static void adopt_run(struct phases *phases, struct executor_state *state, uint32_t node)
{
    struct task *tasks = phases->profile->tasks.items;
    bool was_counted = state->saw_begin && !phases->profile->is_filtered;

    if (state->phase != KYMO_PHASE_RUNNING || state->has_gap)
        return;
    tasks[state->node].runs -= was_counted;
    tasks[node].runs += was_counted;
    state->node = node;
}

void take_hook(struct phases *phases, const struct hook *hook)
{
    struct executor_state *state = phase_of(phases, hook->executor);
    bool is_end = hook->role == ROLE_RUN_END;

    if (hook->role == ROLE_RUN_ADOPTED) {
        adopt_run(phases, state, hook->node);
        return;
    }
    /* This may be the run from before the gap. Only the length at its end can tell. */
    if (hook->role == ROLE_RUN_CONTINUES && state->phase == KYMO_PHASE_RUNNING &&
        state->node == hook->node) {
        state->writer = hook->writer;
        return;
    }
    /* A run that is still open has lost its end event, so its length is not known. */
    if (!is_end && state->phase == KYMO_PHASE_RUNNING)
        mark_gap(phases, hook->executor, state->since);
    if (state->has_gap || state->phase == KYMO_PHASE_UNSTARTED)
        state->known_since_ns =
            state->has_gap || phases->recording->lost != 0 || phases->recording->metadata.was_joined
                ? hook->ns
                : 0;
    if (hook->is_void && state->phase == KYMO_PHASE_RUNNING)
        state->phase = KYMO_PHASE_UNSTARTED;
    if (is_end && hook->has_length)
        end_run(phases, state, hook);
    else
        close_phase(phases, hook->executor, hook->ns, false);
    if (hook->role == ROLE_RUN_BEGIN || (hook->role == ROLE_IDLE && !hook->is_void))
        emit_long_runs(phases, hook->executor, hook->ns);
    if (hook->role == ROLE_RUN_BEGIN) {
        /* With a range, bill_part counts the run when it ends. */
        phases->profile->tasks.items[hook->node].runs += !phases->profile->is_filtered;
        phases->profile->executors.items[hook->executor].runs += !phases->profile->is_filtered;
        delays_take_begin(&phases->delays, hook->executor, hook->node, hook->ns,
                          state->known_since_ns);
    }
    *state = (struct executor_state){
        .phase = is_end                    ? KYMO_PHASE_BETWEEN_RUNS
                 : hook->role == ROLE_IDLE ? KYMO_PHASE_IDLE
                                           : KYMO_PHASE_RUNNING,
        .since = hook->ns,
        .node = hook->node,
        .task_id = hook->task_id,
        .saw_begin = hook->role == ROLE_RUN_BEGIN,
        .writer = hook->writer,
        .last_end_ns = is_end ? hook->ns : state->last_end_ns,
        .known_since_ns = state->known_since_ns,
        .emitted_until_ns = state->emitted_until_ns,
    };
}

void take_interrupt(struct phases *phases, uint32_t index, uint64_t start_ns, uint64_t end_ns)
{
    struct executor_state *state = &phases->executors.items[index];
    struct executor *executor = &phases->profile->executors.items[index];
    enum kymo_phase phase = state->phase;

    if (phase == KYMO_PHASE_RUNNING || state->has_gap || state->since > start_ns)
        return;
    close_phase(phases, index, start_ns, false);
    executor->interrupt_ns += overlap_with(phases->profile->range, start_ns, end_ns);
    state->phase = phase;
    state->since = later_of(start_ns, end_ns);
}

void take_open_run(struct phases *phases, const struct holdup *noted)
{
    struct executor_state *state = phase_of(phases, noted->executor);
    struct run run = dated_run(phases->recording, noted);
    bool is_repeat =
        state->phase == KYMO_PHASE_RUNNING && !state->saw_begin && state->node == run.task;
    bool is_known = is_in_that_run(state, run.task, run.start_ns);

    if (state->last_end_ns > run.start_ns + SAME_MOMENT_NS ||
        (state->since > run.start_ns + SAME_MOMENT_NS && !is_repeat))
        return;
    if (!is_known) {
        mark_gap(phases, run.executor, run.start_ns);
        close_phase(phases, run.executor, run.start_ns, false);
    }
    state->phase = KYMO_PHASE_UNSTARTED;
    run.is_open = true;
    node_row(phases->profile, &phases->recording->metadata, run.task)->is_unused = false;
    if (!phases->profile->is_filtered)
        phases->profile->executors.items[run.executor].interrupt_ns +=
            ticks_to_ns(phases->recording, noted->preempted_ticks);
    bill_unended_run(phases, run);
    if (follows_each_run(phases))
        emit_with_state(phases, state, is_known, (struct seen_run){run, .has_begin = true});
}

void phases_free(struct phases *phases)
{
    delays_free(&phases->delays);
    longest_runs_free(&phases->longest);
    free(phases->executors.items);
    free(phases->found_wakes.items);
}

static void take_open_runs(struct phases *phases)
{
    const struct metadata *metadata = &phases->recording->metadata;
    const struct recorded_figures *figures = &metadata->figures;
    bool has_final_totals = kept_sums(&metadata->process) && !phases->recording->is_live;

    for (size_t i = 0; !has_final_totals && i < figures->open_runs.count; i++) {
        if (figures->open_runs.items[i].end_ns != 0)
            take_open_run(phases, &figures->open_runs.items[i]);
    }
    for (size_t i = 0; has_final_totals && follows_each_run(phases) && i < figures->executors.count;
         i++) {
        const struct kymo_executor_totals_note *totals = &figures->executors.items[i];

        if (totals->phase == KYMO_PHASE_RUNNING && totals->node != KYMO_NODE_SELF)
            take_open_run(phases,
                          &(struct holdup){totals->executor, totals->node, .task = totals->task,
                                           totals->open_ticks, totals->preempted_ticks,
                                           metadata->process.end_ns});
    }
}

void phases_finish(struct phases *phases, uint64_t last_ns, struct diagnostics *diagnostics)
{
    const struct metadata *metadata = &phases->recording->metadata;

    take_open_runs(phases);
    if (phases->longest.queues.count != 0)
        phase_of(phases, (uint32_t)phases->longest.queues.count - 1);

    uint64_t *last_end_ns = allocate(phases->profile->executors.count, sizeof *last_end_ns);

    for (uint32_t i = 0; i < phases->executors.count; i++) {
        bool is_running = phases->executors.items[i].phase == KYMO_PHASE_RUNNING;

        /* Idle time continues after the last event. A run that continued would be in the totals. */
        close_phase(phases, i, is_running ? last_ns : later_of(last_ns, metadata->process.end_ns),
                    true);
        emit_long_runs(phases, i, UINT64_MAX - SAME_MOMENT_NS);
        last_end_ns[i] = phases->executors.items[i].last_end_ns;
    }
    /* The notes count passes from the start, so they do not fit a range or a joined stream. */
    for (uint32_t i = 0; !metadata->was_joined && !phases->profile->is_filtered &&
                         i < metadata->figures.passes.count && i < phases->profile->executors.count;
         i++) {
        phases->profile->executors.items[i].passes = metadata->figures.passes.items[i].passes;
        phases->profile->executors.items[i].counts_passes = true;
    }
    if (kept_sums(&metadata->process) && phases->profile->is_filtered)
        apply_totals_to_range(phases->profile, phases->recording, &phases->longest, diagnostics);
    else if (kept_sums(&metadata->process))
        apply_totals(phases->profile, phases->recording, &phases->longest, last_end_ns,
                     diagnostics);
    /* The unnamed node is unused if all its runs were adopted by other nodes. */
    if (phases->profile->tasks.count != 0)
        phases->profile->tasks.items[KYMO_NODE_UNNAMED].is_unused =
            (phases->profile->tasks.items[KYMO_NODE_UNNAMED].runs |
             phases->profile->tasks.items[KYMO_NODE_UNNAMED].run_ns) == 0;
    delays_finish(&phases->delays, phases->profile, phases->recording, diagnostics);
    LIST_APPEND(phases->profile->long_wakes.list, phases->found_wakes);
    warn_of_limits_hit(phases->recording, diagnostics);
    if (phases->has_overlong_run)
        warn_user(
            diagnostics,
            "a run of over %s is too long for its event, so it is given as the time for which "
            "it was seen, with what preempted it",
            duration_text(ticks_to_ns(phases->recording, UINT32_MAX)).text);
    free(last_end_ns);
}

void phases_finish_early(struct phases *phases, const struct progress *progress,
                         struct diagnostics *diagnostics)
{
    const struct recording *recording = phases->recording;
    const struct recorded_figures *figures = &recording->metadata.figures;
    struct profile *profile = phases->profile;

    refresh_names(profile, &recording->metadata);
    for (size_t i = 0; i < figures->open_runs.count; i++) {
        struct holdup run = figures->open_runs.items[i];
        uint64_t ahead_ns = earlier_by(run.end_ns, progress->known_ns);
        uint64_t ahead = (uint64_t)((__uint128_t)ahead_ns * recording->frequency / 1000000000u);

        if (run.end_ns == 0 || ahead >= run.ticks)
            continue;
        run.ticks -= ahead;
        run.end_ns -= ahead_ns;
        take_open_run(phases, &run);
    }
    /* Notes report a run that continues, so only the other phases extend through a silence. */
    for (uint32_t i = 0; i < phases->executors.count; i++)
        close_phase(phases, i,
                    phases->executors.items[i].phase == KYMO_PHASE_RUNNING ? progress->known_ns
                                                                           : progress->quiet_ns,
                    true);
    for (uint32_t i = 0; i < figures->passes.count && i < profile->executors.count; i++) {
        profile->executors.items[i].passes = figures->passes.items[i].passes;
        profile->executors.items[i].runs = figures->passes.items[i].runs;
    }
    profile->long_passes.count = profile->long_passes.list.count = 0;
    profile->long_wakes.count = profile->long_wakes.list.count = 0;
    delays_init(&phases->delays, profile, recording);
    delays_finish(&phases->delays, profile, recording, diagnostics);
    warn_of_limits_hit(recording, diagnostics);
}
