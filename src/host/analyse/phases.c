#include "host/analyse/phases.h"

#include "host/analyse/shortfalls.h"

#include <stdlib.h>

struct executor_state *phase_of(struct phases *phases, uint32_t executor)
{
    executor_row(phases->findings, &phases->recording->notes, executor);
    while (phases->executors.count <= executor)
        LIST_ADD(phases->executors)->writer = NO_INDEX;
    return &phases->executors.items[executor];
}

/* Bills a run whose end event was not seen. Where there are totals, they have it in full. */
static void bill_unended_run(struct phases *phases, struct stall run, uint64_t until_ns)
{
    struct executor *executor = &phases->findings->executors.items[run.executor];

    if (phases->recording->notes.has_totals && !phases->recording->is_live)
        return;
    executor->unnamed_ns += run.task == KYMO_NODE_UNNAMED ? run.duration_ns : 0;
    if (bill_run(phases->findings, run.task, executor, run.duration_ns,
                 run.start_ns + run.duration_ns))
        add_stall(phases->findings, run);
    if (run.is_open) {
        executor->current = run.task;
        executor->running_ns = run.duration_ns;
        executor->running_until_ns = until_ns;
    }
}

/* Ends the executor's present phase, other than by the end of a run. */
static void close_phase(struct phases *phases, uint32_t index, uint64_t ns, bool is_last)
{
    struct executor_state *state = &phases->executors.items[index];
    struct executor *executor = &phases->findings->executors.items[index];
    uint64_t length = earlier_by(state->is_cut ? state->seen_ns : ns, state->since);

    if (state->phase == KYMO_PHASE_IDLE)
        executor->idle_ns += length;
    else if (state->phase == KYMO_PHASE_BETWEEN_RUNS)
        executor->overhead_ns += length;
    else if (state->phase == KYMO_PHASE_RUNNING)
        bill_unended_run(phases,
                         (struct stall){state->node, index, state->since, length, state->task_id,
                                        is_last && !state->is_cut},
                         ns);
    state->phase = KYMO_PHASE_UNSTARTED;
}

void cut_phase(struct phases *phases, uint32_t executor, uint64_t seen_ns)
{
    struct executor_state *state = &phases->executors.items[executor];

    if (!state->is_cut)
        state->seen_ns = seen_ns;
    state->is_cut = true;
}

/* Whether the run that the executor is in is one of `node` that began at about `start_ns`. */
static bool is_same_run(const struct executor_state *state, uint32_t node, uint64_t start_ns)
{
    return state->phase == KYMO_PHASE_RUNNING && state->node == node &&
           (!state->is_cut || start_ns <= state->seen_ns + SAME_MOMENT_NS);
}

/* A 32-bit item stops at its largest value, so a longer run's ticks must come from elsewhere. */
static uint64_t full_run_ticks(struct phases *phases, const struct executor_state *state,
                               const struct hook *hook)
{
    const struct recording *recording = phases->recording;

    if (recording->format.size != 8 || hook->run_ticks != UINT32_MAX)
        return hook->run_ticks;

    uint64_t ticks = remembered_long_run(&phases->remembered, hook->executor, hook->ns);

    if (ticks != 0)
        return ticks;
    phases->has_overlong_run = true;
    if (state->phase == KYMO_PHASE_RUNNING && state->node == hook->node && !state->is_cut)
        ticks = (uint64_t)((__uint128_t)earlier_by(hook->ns, state->since) * recording->frequency /
                           1000000000u);
    return ticks > UINT32_MAX ? ticks : UINT32_MAX;
}

static void end_run(struct phases *phases, struct executor_state *state, const struct hook *hook)
{
    struct executor *executor = &phases->findings->executors.items[hook->executor];
    uint64_t ticks = full_run_ticks(phases, state, hook);
    uint64_t length = ticks_to_ns(phases->recording, ticks);
    uint64_t start = earlier_by(hook->ns, length);
    bool is_known = is_same_run(state, hook->node, start);

    if (!is_known) {
        cut_phase(phases, hook->executor, state->since);
        close_phase(phases, hook->executor, hook->ns, false);
    } else if (state->saw_begin && !state->is_cut) {
        start = state->since;
    }
    /* Within the clock's drift, the two lengths are the same. */
    if (hook->ns - start > length + length / 1024 + 1000)
        executor->interrupt_ns += hook->ns - start - length;

    struct stall run = {hook->node, hook->executor, start, length, is_known ? state->task_id : 0,
                        false};

    if (start < state->known_since_ns)
        state->known_since_ns = start;
    delays_take_run(&phases->delays, &run, hook->ns);
    executor->unnamed_ns += hook->node == KYMO_NODE_UNNAMED ? length : 0;
    if (!bill_run(phases->findings, hook->node, executor, length, hook->ns))
        return;
    match_remembered_run(&phases->remembered, hook->executor, ticks, hook->ns);
    add_stall(phases->findings, run);
}

/* The run goes to its new node whole. */
static void adopt_run(struct phases *phases, struct executor_state *state, uint32_t node)
{
    struct task *tasks = phases->findings->tasks.items;

    if (state->phase != KYMO_PHASE_RUNNING || state->is_cut)
        return;
    tasks[state->node].runs -= state->saw_begin;
    tasks[node].runs += state->saw_begin;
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
    /* It may be the run that was cut, and only the length at its end will tell. */
    if (hook->role == ROLE_RUN_CONTINUES && state->phase == KYMO_PHASE_RUNNING &&
        state->node == hook->node) {
        state->writer = hook->writer;
        return;
    }
    /* A run that is still open lost its end, and so how long it went on is not known. */
    if (!is_end && state->phase == KYMO_PHASE_RUNNING)
        cut_phase(phases, hook->executor, state->since);
    if (state->is_cut || state->phase == KYMO_PHASE_UNSTARTED)
        state->known_since_ns =
            state->is_cut || phases->recording->lost != 0 || phases->recording->notes.was_joined
                ? hook->ns
                : 0;
    if (is_end && hook->has_length)
        end_run(phases, state, hook);
    else
        close_phase(phases, hook->executor, hook->ns, false);
    if (hook->role == ROLE_RUN_BEGIN) {
        phases->findings->tasks.items[hook->node].runs++;
        phases->findings->executors.items[hook->executor].runs++;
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
    };
}

void take_interrupt(struct phases *phases, uint32_t executor, uint64_t start_ns, uint64_t end_ns)
{
    struct executor_state *state = &phases->executors.items[executor];
    uint64_t length = earlier_by(end_ns, start_ns);

    if (state->phase == KYMO_PHASE_RUNNING || state->is_cut || state->since > start_ns)
        return;
    phases->findings->executors.items[executor].interrupt_ns += length;
    state->since += length;
}

/* Takes the run that a fetch last found open, unless events show that it has ended since. */
static void apply_open_run(struct phases *phases, const struct holdup *run)
{
    const struct recording *recording = phases->recording;
    struct executor_state *state = phase_of(phases, run->executor);
    uint64_t start_ns =
        earlier_by(run->end_ns, ticks_to_ns(recording, run->ticks + run->preempted_ticks));
    bool is_repeat =
        state->phase == KYMO_PHASE_RUNNING && !state->saw_begin && state->node == run->node;

    if (state->last_end_ns > start_ns + SAME_MOMENT_NS ||
        (state->since > start_ns + SAME_MOMENT_NS && !is_repeat))
        return;
    if (!is_same_run(state, run->node, start_ns)) {
        cut_phase(phases, run->executor, start_ns);
        close_phase(phases, run->executor, start_ns, false);
    }
    state->phase = KYMO_PHASE_UNSTARTED;
    node_row(phases->findings, &recording->notes, run->node)->is_unused = false;
    phases->findings->executors.items[run->executor].interrupt_ns +=
        ticks_to_ns(recording, run->preempted_ticks);
    bill_unended_run(phases,
                     (struct stall){run->node, run->executor, start_ns,
                                    ticks_to_ns(recording, run->ticks), run->task, true},
                     run->end_ns);
}

void phases_finish(struct phases *phases, uint64_t last_ns, struct diagnostics *diagnostics)
{
    const struct notes *notes = &phases->recording->notes;

    for (size_t i = 0; i < notes->figures.open_runs.count; i++) {
        if (notes->figures.open_runs.items[i].end_ns != 0)
            apply_open_run(phases, &notes->figures.open_runs.items[i]);
    }

    uint64_t *last_end_ns = allocate(phases->findings->executors.count, sizeof *last_end_ns);

    for (uint32_t i = 0; i < phases->executors.count; i++) {
        close_phase(phases, i, last_ns, true);
        last_end_ns[i] = phases->executors.items[i].last_end_ns;
    }
    /* The notes count passes from the start. */
    for (uint32_t i = 0; !notes->was_joined && i < notes->figures.passes.count &&
                         i < phases->findings->executors.count;
         i++) {
        phases->findings->executors.items[i].passes = notes->figures.passes.items[i];
        phases->findings->executors.items[i].counts_passes = true;
    }
    if (notes->has_totals)
        apply_totals(phases->findings, phases->recording, &phases->remembered, last_end_ns,
                     diagnostics);
    /* Its only runs may have been adopted while they ran. */
    if (phases->findings->tasks.count != 0)
        phases->findings->tasks.items[KYMO_NODE_UNNAMED].is_unused =
            (phases->findings->tasks.items[KYMO_NODE_UNNAMED].runs |
             phases->findings->tasks.items[KYMO_NODE_UNNAMED].run_ns) == 0;
    delays_finish(phases->findings, phases->recording, diagnostics);
    warn_of_shortfalls(phases->recording, diagnostics);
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
    const struct noted_figures *figures = &recording->notes.figures;
    struct findings *findings = phases->findings;

    refresh_names(findings, &recording->notes);
    for (size_t i = 0; i < figures->open_runs.count; i++) {
        struct holdup run = figures->open_runs.items[i];
        uint64_t ahead_ns = earlier_by(run.end_ns, progress->known_ns);
        uint64_t ahead = (uint64_t)((__uint128_t)ahead_ns * recording->frequency / 1000000000u);

        if (run.end_ns == 0 || ahead >= run.ticks)
            continue;
        run.ticks -= ahead;
        run.end_ns -= ahead_ns;
        apply_open_run(phases, &run);
    }
    /* A run that goes on is told of by notes, so silence prolongs only the other phases. */
    for (uint32_t i = 0; i < phases->executors.count; i++)
        close_phase(phases, i,
                    phases->executors.items[i].phase == KYMO_PHASE_RUNNING ? progress->known_ns
                                                                           : progress->quiet_ns,
                    true);
    for (uint32_t i = 0; i < figures->passes.count && i < findings->executors.count; i++) {
        findings->executors.items[i].passes = figures->passes.items[i];
        findings->executors.items[i].runs = figures->runs_in_passes.items[i];
    }
    findings->long_passes.count = findings->long_passes.list.count = 0;
    findings->long_wakes.count = findings->long_wakes.list.count = 0;
    delays_init(&phases->delays, findings, recording);
    delays_finish(findings, recording, diagnostics);
    warn_of_shortfalls(recording, diagnostics);
}

void phases_free(struct phases *phases)
{
    delays_free(&phases->delays);
    free(phases->remembered.list.items);
    free(phases->executors.items);
}
