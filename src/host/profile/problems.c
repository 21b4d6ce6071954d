/* Finds starvation, deadlock, priority inversion and missed deadlines, and who is to blame. */
#include "host/profile/scheduling.h"

#include <inttypes.h>
#include <stdlib.h>

/* A task that misses every deadline must not crowd out the other problems. */
#define KEPT_FOR_A_TASK 20u

static const struct recording *recording_of(const struct scheduling *scheduling)
{
    return scheduling->analysis->recording;
}

static char *object_name(const struct scheduling *scheduling, uint32_t object)
{
    const char *name = label_of(&recording_of(scheduling)->metadata.kernel.object_names, object);

    return name != NULL || object == 0 ? copy_text(name) : format_text("object 0x%" PRIx32, object);
}

/* A task that has never run is taken to wait for the executor that ran the most. */
static uint32_t executor_of(const struct scheduling *scheduling, const struct task_state *state)
{
    struct profile *profile = &scheduling->analysis->profile;
    uint32_t busiest = 0;

    for (uint32_t i = 0; i < profile->executors.count; i++) {
        if (profile->executors.items[i].run_ns + profile->executors.items[i].running_ns >
            profile->executors.items[busiest].run_ns + profile->executors.items[busiest].running_ns)
            busiest = i;
    }
    busiest = state->executor != NO_INDEX ? state->executor : busiest;
    phase_of(scheduling->phases, busiest);
    return busiest;
}

/* Returns whether the shares are an estimate, from the part of the time that still has events. */
static bool sum_time(const struct scheduling *scheduling, uint32_t executor, uint64_t start_ns,
                     uint64_t duration_ns, struct share_sums *sums)
{
    *sums =
        sum_stretches(&scheduling->log, executor, phase_of(scheduling->phases, executor)->writer,
                      (struct time_range){start_ns, start_ns + duration_ns});
    if (total_of_sums(sums) >= duration_ns - duration_ns / 20)
        return false;
    scale_sums(sums, duration_ns);
    return true;
}

static bool is_same_episode(const struct problem *one, const struct problem *other)
{
    uint64_t middle_ns = other->start_ns + other->duration_ns / 2;

    return one->kind == other->kind && one->task == other->task &&
           middle_ns - one->start_ns <= one->duration_ns;
}

/* Returns the zeroed place for a problem, or NULL if it is not among those that are kept. */
static struct problem *place_for(struct profile *profile, const struct problem *problem)
{
    struct problem *least = NULL;
    size_t alike = 0;

    if (!reaches_into(profile->range, problem->start_ns, problem->start_ns + problem->duration_ns))
        return NULL;
    profile->problem_count++;
    for (size_t i = 0; i < profile->problems.count; i++)
        alike += profile->problems.items[i].kind == problem->kind &&
                 profile->problems.items[i].task == problem->task;
    if (alike < KEPT_FOR_A_TASK && profile->problems.count < PROBLEMS_KEPT)
        return LIST_ADD(profile->problems);
    for (size_t i = 0; i < profile->problems.count; i++) {
        struct problem *other = &profile->problems.items[i];

        if ((alike < KEPT_FOR_A_TASK ||
             (other->kind == problem->kind && other->task == problem->task)) &&
            (least == NULL || weight_of(other) < weight_of(least)))
            least = other;
    }
    if (weight_of(least) >= weight_of(problem))
        return NULL;
    free(least->object);
    return least;
}

/* `noted` has the shares that the target kept, or is NULL. It is freed. */
static void add_problem(struct scheduling *scheduling, struct problem problem, uint32_t executor,
                        uint32_t object, struct share_sums *noted)
{
    struct problem *place = place_for(&scheduling->analysis->profile, &problem);
    struct share_sums sums = {0};
    /* A holder that sleeps is to blame for that time, and a response has the task's own work. */
    uint32_t rest = problem.kind == PROBLEM_MISSED_DEADLINE && noted != NULL ? problem.task
                    : problem.holder != NO_INDEX && noted != NULL            ? problem.holder
                                                                             : SHARE_OF_UNKNOWN;

    if (place != NULL && problem.kind == PROBLEM_DEADLOCK)
        add_to_sums(&sums, (struct task_share){problem.holder, 0, problem.duration_ns});
    else if (place != NULL && noted == NULL)
        problem.is_estimate =
            sum_time(scheduling, executor, problem.start_ns, problem.duration_ns, &sums);
    for (size_t i = 0; i < sums.list.count && problem.kind == PROBLEM_INVERSION; i++) {
        if (sums.list.items[i].task == SHARE_OF_IDLE) {
            uint64_t idle_ns = sums.list.items[i].run_ns;

            sums.list.items[i].run_ns = 0;
            add_to_sums(&sums, (struct task_share){problem.holder, 0, idle_ns});
        }
    }
    settle_shares(noted != NULL ? noted : &sums, problem.duration_ns, rest, problem.blamed);
    if (place == NULL)
        return;
    *place = problem;
    place->object = object_name(scheduling, object);
}

static struct problem problem_of(enum problem_kind kind, const struct task_state *state,
                                 uint64_t start_ns, uint64_t ns, bool is_open)
{
    return (struct problem){kind,
                            state->node,
                            NO_INDEX,
                            .start_ns = start_ns,
                            .duration_ns = earlier_by(ns, start_ns),
                            .is_open = is_open};
}

static void add_wake_delay(struct scheduling *scheduling, const struct task_state *state,
                           uint64_t ns, bool is_open)
{
    struct profile *profile = &scheduling->analysis->profile;
    struct delay delay = {executor_of(scheduling, state),
                          state->since_ns,
                          ns - state->since_ns,
                          .is_open = is_open,
                          state->node,
                          state->waker};
    struct share_sums sums;

    if (!reaches_into(profile->range, delay.start_ns, ns))
        return;
    profile->long_wakes.count++;
    if (scheduling->phases->found_wakes.count == 10 * DELAYS_KEPT)
        return;
    delay.is_estimate =
        sum_time(scheduling, delay.executor, delay.start_ns, delay.duration_ns, &sums);
    settle_shares(&sums, delay.duration_ns, SHARE_OF_UNKNOWN, delay.shares);
    *LIST_ADD(scheduling->phases->found_wakes) = delay;
}

void judge_ready_wait(struct scheduling *scheduling, const struct task_state *state, uint64_t ns,
                      bool is_open)
{
    const struct profile *profile = &scheduling->analysis->profile;

    if (state->since_ns == 0 || earlier_by(ns, state->since_ns) <= profile->stall_ns ||
        profile->tasks.items[state->node].is_idle)
        return;
    /* The full hooks keep a table of the wake delays that have ended. */
    if ((state->flags & KYMO_ENTRY_WAS_WOKEN) != 0 && state->node != KYMO_NODE_UNNAMED &&
        (is_open || recording_of(scheduling)->metadata.is_lean))
        add_wake_delay(scheduling, state, ns, is_open);
    if ((state->flags & KYMO_ENTRY_HAS_PRIORITY) != 0 ||
        (is_open && state->node != KYMO_NODE_UNNAMED))
        add_problem(scheduling, problem_of(PROBLEM_STARVED, state, state->since_ns, ns, is_open),
                    executor_of(scheduling, state), 0, NULL);
}

void judge_lock_wait(struct scheduling *scheduling, const struct task_state *state, uint64_t ns,
                     bool is_open)
{
    const struct held_lock *lock = awaited_lock(scheduling, state);
    bool is_deadlock = state->deadlocked_ns != 0;
    struct problem problem = problem_of(is_deadlock ? PROBLEM_DEADLOCK : PROBLEM_INVERSION, state,
                                        state->since_ns, ns, is_open);
    const struct task_state *holder =
        lock != NULL && lock->holder != NO_INDEX ? &scheduling->states.items[lock->holder] : state;

    problem.holder = is_open && lock != NULL ? lock->node : state->holder_node;
    if (state->since_ns == 0 || problem.holder == NO_INDEX ||
        !(is_deadlock || (state->flags & KYMO_ENTRY_IS_INVERTED) != 0))
        return;
    /* A deadlock that timeouts undo at once is how some programs take their locks. */
    if ((is_deadlock && is_open) ||
        earlier_by(ns, later_of(state->since_ns, state->deadlocked_ns)) >
            scheduling->analysis->profile.stall_ns)
        add_problem(scheduling, problem, executor_of(scheduling, holder), state->object, NULL);
}

static uint64_t deadline_of(const struct scheduling *scheduling, uint32_t node)
{
    const struct kernel_tables *kernel = &recording_of(scheduling)->metadata.kernel;
    uint64_t ns = node < kernel->deadlines.count ? kernel->deadlines.items[node] : 0;

    return ns != 0 ? ns : UINT64_MAX;
}

void judge_response(struct scheduling *scheduling, const struct task_state *state, uint64_t ns,
                    bool is_open)
{
    struct problem problem =
        problem_of(PROBLEM_MISSED_DEADLINE, state, state->woken_ns, ns, is_open);

    problem.deadline_ns = deadline_of(scheduling, state->node);
    if (state->woken_ns != 0 && problem.duration_ns > problem.deadline_ns)
        add_problem(scheduling, problem, executor_of(scheduling, state), 0, NULL);
}

static struct share_sums noted_shares(struct scheduling *scheduling,
                                      const struct kymo_episode *episode)
{
    const struct recording *recording = recording_of(scheduling);
    const struct kernel_tables *kernel = &recording->metadata.kernel;
    struct share_sums sums = {0};

    for (size_t i = 0; i < KYMO_BLAMED && episode->blamed[i] != 0; i++) {
        uint32_t who = (uint32_t)(episode->blamed[i] >> KYMO_BLAME_TICKS_BITS);
        uint32_t number = who & ~KYMO_BLAMES_INTERRUPT;
        uint64_t ticks = episode->blamed[i] & ((UINT64_C(1) << KYMO_BLAME_TICKS_BITS) - 1);

        if (who == number)
            node_row(&scheduling->analysis->profile, &recording->metadata, number);
        else if (number < kernel->interrupts.count)
            who = SHARE_OF_INTERRUPT +
                  interrupt_row(scheduling->analysis, kernel->interrupts.items[number].vector - 1);
        else
            continue;
        add_to_sums(&sums, (struct task_share){who, 0, ticks_to_ns(recording, ticks)});
    }
    return sums;
}

/* Adds a task's longest episode of a kind, unless the events have shown it. */
static void add_noted_episode(struct scheduling *scheduling, size_t index,
                              enum kymo_episode_kind kind)
{
    static const enum problem_kind kinds[] = {PROBLEM_STARVED, PROBLEM_INVERSION,
                                              PROBLEM_MISSED_DEADLINE};
    const struct recording *recording = recording_of(scheduling);
    const struct kymo_task_entry *entry = &recording->metadata.kernel.entries.items[index];
    const struct kymo_episode *episode =
        &recording->metadata.kernel.histories.items[index].worst[kind];
    struct profile *profile = &scheduling->analysis->profile;
    struct problem problem = {kinds[kind], entry->node, NO_INDEX,
                              .duration_ns = ticks_to_ns(recording, episode->ticks),
                              .is_estimate = true};

    problem.start_ns = earlier_by(moment_ns(recording, episode->end), problem.duration_ns);
    if (kind == KYMO_RESPONSE_EPISODE)
        problem.deadline_ns = deadline_of(scheduling, entry->node);
    if (problem.duration_ns <=
            (kind == KYMO_RESPONSE_EPISODE ? problem.deadline_ns : profile->stall_ns) ||
        node_row(profile, &recording->metadata, entry->node)->is_idle)
        return;
    for (size_t i = 0; i < profile->problems.count; i++) {
        struct problem other = profile->problems.items[i];

        /* A wait that was inverted may have turned into a deadlock. */
        other.kind = other.kind == PROBLEM_DEADLOCK ? PROBLEM_INVERSION : other.kind;
        if (is_same_episode(&other, &problem))
            return;
    }
    if (kind == KYMO_LOCK_EPISODE) {
        problem.holder = episode->holder_node % KYMO_NODE_LIMIT;
        node_row(profile, &recording->metadata, problem.holder);
    }

    struct share_sums sums = noted_shares(scheduling, episode);

    add_problem(scheduling, problem, entry->executor, episode->object, &sums);
}

/* At the end the tables know better than the events, which may lack a wait's beginning. */
static void take_final_states(struct scheduling *scheduling)
{
    const struct recording *recording = recording_of(scheduling);
    const struct kernel_tables *kernel = &recording->metadata.kernel;

    for (size_t i = 0; i < kernel->entries.count; i++) {
        const struct kymo_task_entry *entry = &kernel->entries.items[i];
        struct task_state *state = entry->flags != 0 ? state_of_entry(scheduling, i) : NULL;
        uint64_t woken_at = i < kernel->histories.count ? kernel->histories.items[i].woken_at : 0;

        if (state == NULL)
            continue;
        if (state->since_ns == 0 || activity_of(state->flags) != activity_of(entry->flags)) {
            state->since_ns = moment_ns(recording, entry->since);
            state->waker = NO_INDEX;
        }
        if (state->woken_ns == 0 && woken_at != 0)
            state->woken_ns = moment_ns(recording, woken_at);
        state->flags = entry->flags;
        state->priority = entry->priority;
        state->object = entry->object;
    }
    if (kernel->first_row.summary.refusals == 0)
        scheduling->locks.count = 0;
    for (size_t i = 0; i < kernel->locks.count; i++) {
        const struct kymo_held_lock *lock = &kernel->locks.items[i];
        const struct task_state *holder = lock->holder - 1u < kernel->entries.count
                                              ? state_of_entry(scheduling, lock->holder - 1u)
                                              : NULL;

        node_row(&scheduling->analysis->profile, &recording->metadata, lock->node);
        if (lock->object != 0)
            *LIST_ADD(scheduling->locks) = (struct held_lock){
                lock->object,
                holder != NULL ? (uint32_t)(holder - scheduling->states.items) : NO_INDEX,
                lock->node};
    }
}

/* Adds the wake-ups that the region shows as waiting, and that the events do not. */
static void judge_shown_wakes(struct scheduling *scheduling, uint64_t end_ns)
{
    const struct recording *recording = recording_of(scheduling);
    const struct kernel_tables *kernel = &recording->metadata.kernel;
    struct id_map waiting_nodes = {0};

    for (size_t i = 0; i < scheduling->states.count; i++) {
        const struct task_state *state = &scheduling->states.items[i];

        if (state->since_ns != 0 && kymo_is_ready(state->flags))
            id_map_put(&waiting_nodes, state->node, 0);
    }
    for (size_t i = 0; i < kernel->wakes.count; i++) {
        uint64_t word = kernel->wakes.items[i];
        int64_t ticks = (int64_t)((kernel->first_row.now << 16) - (word >> 16 << 16)) / 0x10000;
        struct task_state state = {
            .node = (uint16_t)word, NO_INDEX, KYMO_ENTRY_WAS_WOKEN, .waker = NO_INDEX};

        if (word == 0 || ticks <= 0 || id_map_get(&waiting_nodes, state.node) != NO_INDEX)
            continue;
        state.since_ns = moment_ns(recording, kernel->first_row.now - (uint64_t)ticks);
        node_row(&scheduling->analysis->profile, &recording->metadata, state.node);
        for (size_t j = 0; j < recording->metadata.figures.nodes.count; j++) {
            if (recording->metadata.figures.nodes.items[j].node == state.node)
                state.executor = recording->metadata.figures.nodes.items[j].executor;
        }
        judge_ready_wait(scheduling, &state, end_ns, true);
    }
    id_map_free(&waiting_nodes);
}

static void list_state(struct scheduling *scheduling, const struct task_state *state,
                       uint64_t end_ns)
{
    struct profile *profile = &scheduling->analysis->profile;
    const struct held_lock *lock = awaited_lock(scheduling, state);
    enum task_activity activity = activity_of(state->flags);

    profile->tasks.items[state->node].is_unused = false;
    *LIST_ADD(profile->final_states) =
        (struct final_state){state->node,
                             state->priority,
                             activity,
                             earlier_by(end_ns, state->since_ns),
                             object_name(scheduling, activity == TASK_BLOCKED ? state->object : 0),
                             lock != NULL ? lock->node : NO_INDEX};
}

/* Of several tasks of one node, the one with the least room counts. */
static void note_stack(struct scheduling *scheduling, size_t index)
{
    const struct metadata *metadata = &recording_of(scheduling)->metadata;
    const struct kymo_task_history *history = &metadata->kernel.histories.items[index];
    struct task *task = node_row(&scheduling->analysis->profile, metadata,
                                 metadata->kernel.entries.items[index].node);

    if (history->stack_size == 0 ||
        (task->stack_bytes != 0 && task->stack_unused <= history->stack_unused))
        return;
    task->stack_bytes = history->stack_size;
    task->stack_unused = history->stack_unused;
}

void scheduling_finish(struct scheduling *scheduling, uint64_t end_ns)
{
    const struct metadata *metadata = &recording_of(scheduling)->metadata;
    const struct kernel_tables *kernel = &metadata->kernel;
    const struct kymo_task_summary *summary = &kernel->first_row.summary;
    struct profile *profile = &scheduling->analysis->profile;

    if (metadata->process.has_totals)
        take_final_states(scheduling);
    for (size_t i = 0; i < scheduling->states.count; i++) {
        struct task_state *state = &scheduling->states.items[i];

        if (state->flags == 0 || state->since_ns == 0)
            continue;
        state->deadlocked_ns = is_deadlocked(scheduling, state) ? state->since_ns : 0;
        if (kymo_is_ready(state->flags))
            judge_ready_wait(scheduling, state, end_ns, true);
        if (state->flags & KYMO_ENTRY_IS_BLOCKED)
            judge_lock_wait(scheduling, state, end_ns, true);
        else if (state->flags & KYMO_ENTRY_HAS_PRIORITY)
            judge_response(scheduling, state, end_ns, true);
        if (state->flags & KYMO_ENTRY_HAS_PRIORITY)
            list_state(scheduling, state, end_ns);
        draw_state(scheduling, state, end_ns);
    }
    judge_shown_wakes(scheduling, end_ns);
    for (size_t i = 0; i < kernel->histories.count && i < kernel->entries.count; i++) {
        note_stack(scheduling, i);
        for (enum kymo_episode_kind kind = 0; kind < KYMO_EPISODE_KINDS; kind++)
            add_noted_episode(scheduling, i, kind);
    }
    profile->heap =
        (struct kernel_heap){summary->heap_bytes, summary->heap_peak, summary->heap_failures};
    if (summary->refusals != 0)
        warn_user(scheduling->analysis->diagnostics,
                  "%" PRIu32 " time%s the tables of tasks, locks or interrupts had no room, so "
                  "totals and problems may be missing%s",
                  summary->refusals, plural(summary->refusals),
                  profile->target.is_firmware
                      ? "; raise KYMO_MAX_TASKS, KYMO_MAX_LOCKS or KYMO_MAX_INTERRUPTS"
                      : "");
}
