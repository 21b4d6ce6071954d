/* Follows each task from state to state, as core/task_states.c does on the target. */
#include "host/profile/scheduling.h"

#include <fnmatch.h>
#include <stdlib.h>

#define STATES_MAX 100000u
#define LOCKS_MAX 1024u

/* A task's end event does not name its set, so this many sets are searched. */
#define SETS_SEARCHED 16u

#define KEPT_FLAGS (KYMO_ENTRY_IN_USE | KYMO_ENTRY_HAS_PRIORITY)

static const struct metadata *metadata_of(const struct scheduling *scheduling)
{
    return &scheduling->analysis->recording->metadata;
}

static uint32_t key_of(const struct scheduling *scheduling, uint32_t node, uint64_t task_id)
{
    const struct metadata *metadata = metadata_of(scheduling);
    bool has_set = !metadata->is_lean && node < metadata->node_names.count;

    return kymo_task_key(has_set ? metadata->node_names.items[node].set : 0, task_id);
}

static struct task_state *find_state(const struct scheduling *scheduling, uint32_t key)
{
    uint32_t index = id_map_get(&scheduling->state_by_key, key);

    return index != NO_INDEX ? &scheduling->states.items[index] : NULL;
}

struct task_state *state_of(struct scheduling *scheduling, uint32_t key, uint32_t node)
{
    struct task_state *state = find_state(scheduling, key);

    scheduling->keeps_log = true;
    if (state == NULL && scheduling->states.count == STATES_MAX)
        return NULL;
    if (state == NULL) {
        id_map_put(&scheduling->state_by_key, key, scheduling->states.count);
        state = LIST_ADD(scheduling->states);
    }
    if (state->flags == 0)
        *state = (struct task_state){key, KYMO_NODE_UNNAMED, NO_INDEX, .flags = KYMO_ENTRY_IN_USE};
    if (node != NO_INDEX)
        state->node = node;
    node_row(&scheduling->analysis->profile, metadata_of(scheduling), state->node);
    return state;
}

/* A kernel's own glue may switch to its idle task as to any other. Only the name tells. */
static void give_priority(struct scheduling *scheduling, struct task_state *state, int16_t priority)
{
    struct task *task = &scheduling->analysis->profile.tasks.items[state->node];

    state->flags |= KYMO_ENTRY_HAS_PRIORITY;
    state->priority = priority;
    task->is_idle |= fnmatch("idle*([ _0-9])", task->name, FNM_CASEFOLD | FNM_EXTMATCH) == 0;
}

struct task_state *state_of_entry(struct scheduling *scheduling, size_t index)
{
    const struct metadata *metadata = metadata_of(scheduling);
    const struct kymo_task_entry *entry = &metadata->kernel.entries.items[index];
    struct task_state *state =
        state_of(scheduling, metadata->is_lean ? (uint32_t)index + 1 : entry->key, entry->node);

    if (state != NULL && state->executor == NO_INDEX)
        state->executor = entry->executor;
    if (state != NULL && (entry->flags & ~state->flags & KYMO_ENTRY_HAS_PRIORITY) != 0)
        give_priority(scheduling, state, entry->priority);
    return state;
}

struct scheduling *scheduling_open(struct analysis *analysis, struct phases *phases)
{
    const struct kernel_tables *kernel = &analysis->recording->metadata.kernel;
    struct scheduling *scheduling = allocate(1, sizeof *scheduling);

    *scheduling = (struct scheduling){analysis, phases, .keeps_log = kernel->wakes.count != 0};
    /* The events of most priorities are long gone. */
    for (size_t i = 0; i < kernel->entries.count; i++) {
        if (kernel->entries.items[i].flags != 0)
            state_of_entry(scheduling, i);
    }
    return scheduling;
}

void scheduling_close(struct scheduling *scheduling)
{
    free(scheduling->states.items);
    free(scheduling->locks.items);
    free(scheduling->running.items);
    free(scheduling->log.list.items);
    id_map_free(&scheduling->state_by_key);
    free(scheduling);
}

void occupy_until(struct scheduling *scheduling, struct writer *writer, uint32_t index, uint64_t ns)
{
    struct writer_run *run =
        writer->runs.count != 0 ? &writer->runs.items[writer->runs.count - 1] : NULL;
    uint32_t executor = run != NULL ? writer->runs.items[0].executor : writer->base;
    struct stretch stretch = {writer->occupied_ns, ns, NO_INDEX, index,
                              .executor = (uint16_t)executor};

    writer->occupied_ns = ns;
    if (stretch.start_ns == 0 || stretch.start_ns >= ns)
        return;
    if (is_in_handler(writer) && writer->interrupts == writer->open_interrupts.count) {
        struct open_interrupt *open = &writer->open_interrupts.items[writer->interrupts - 1];

        stretch.task = SHARE_OF_INTERRUPT + interrupt_row(scheduling->analysis, open->vector);
        stretch.is_first = open->own_ns == 0;
        open->own_ns += ns - stretch.start_ns;
    } else if (run != NULL) {
        stretch.task = run->node;
        stretch.is_first = run->start_ns >= stretch.start_ns;
    } else if (writer->knows_runs && executor != NO_INDEX &&
               phase_of(scheduling->phases, executor)->writer == index) {
        stretch.task = phase_of(scheduling->phases, executor)->phase == KYMO_PHASE_IDLE
                           ? SHARE_OF_IDLE
                           : SHARE_OF_OVERHEAD;
    }
    if (stretch.task == NO_INDEX)
        return;
    delays_take_stretch(&scheduling->phases->delays, &stretch,
                        stretch.task < SHARE_OF_INTERRUPT && run != NULL ? run->executor
                                                                         : NO_INDEX);
    if (scheduling->keeps_log)
        log_stretch(&scheduling->log, stretch);
}

void draw_state(const struct scheduling *scheduling, const struct task_state *state, uint64_t ns)
{
    struct timeline *timeline = scheduling->analysis->timeline;
    uint64_t start_ns = later_of(state->since_ns, scheduling->analysis->profile.seen.first_ns);

    if (timeline == NULL || state->since_ns == 0 || start_ns > ns ||
        (state->flags & KYMO_ENTRY_HAS_PRIORITY) == 0)
        return;
    timeline_state(
        timeline,
        (struct slice){
            .owner = {state->node, state->executor, 0},
            .start_ns = start_ns,
            .end_ns = ns,
            .is_partial = start_ns != state->since_ns,
            .state = {(uint32_t)(state - scheduling->states.items), activity_of(state->flags),
                      label_of(&metadata_of(scheduling)->kernel.object_names, state->object)}});
}

/* Judges the wait that the change ends, if any. */
static void change_state(struct scheduling *scheduling, struct task_state *state, uint32_t flags,
                         uint64_t ns)
{
    uint32_t lost = state->flags & ~flags;

    if ((lost & KYMO_ENTRY_IS_BLOCKED) != 0) {
        judge_lock_wait(scheduling, state, ns, false);
        state->deadlocked_ns = 0;
    }
    if (kymo_is_ready(state->flags) && (flags & KYMO_ENTRY_RUNS) != 0)
        judge_ready_wait(scheduling, state, ns, false);
    /* A task that blocks goes on running until it is switched out. */
    if (activity_of(flags) != activity_of(state->flags) || state->since_ns == 0) {
        draw_state(scheduling, state, ns);
        state->since_ns = ns;
    }
    state->flags = flags;
}

static void start_executor(struct scheduling *scheduling, uint32_t executor, uint64_t ns)
{
    const struct recording *recording = scheduling->analysis->recording;

    for (size_t i = 0; i < scheduling->states.count; i++) {
        struct task_state *state = &scheduling->states.items[i];

        if ((state->executor != executor && state->executor != NO_INDEX) || state->since_ns == 0 ||
            recording->lost != 0)
            continue;
        state->since_ns = ns;
        state->woken_ns = state->woken_ns != 0 ? ns : 0;
    }
}

void scheduling_take_hook(struct scheduling *scheduling, const struct hook *hook)
{
    if (scheduling->states.count == 0 || hook->role == ROLE_RUN_ADOPTED)
        return;
    if (phase_of(scheduling->phases, hook->executor)->writer == NO_INDEX)
        start_executor(scheduling, hook->executor, hook->ns);
    LIST_EXTEND(scheduling->running, (size_t)hook->executor + 1);

    uint32_t *running = &scheduling->running.items[hook->executor];
    bool begins = hook->role == ROLE_RUN_BEGIN || hook->role == ROLE_RUN_CONTINUES;
    struct task_state *state =
        begins ? find_state(scheduling, key_of(scheduling, hook->node, hook->task_id)) : NULL;
    struct task_state *last = *running != 0 ? &scheduling->states.items[*running - 1] : NULL;

    if (hook->role == ROLE_RUN_CONTINUES && (last != NULL || state == NULL))
        return;
    if (last != NULL && last->flags != 0)
        change_state(scheduling, last, last->flags & ~(uint32_t)KYMO_ENTRY_RUNS, hook->ns);
    *running = 0;
    if (state == NULL || state->flags == 0)
        return;
    *running = (uint32_t)(state - scheduling->states.items) + 1;
    state->node = hook->node;
    state->executor = hook->executor;
    change_state(scheduling, state,
                 (hook->role == ROLE_RUN_BEGIN ? state->flags & KEPT_FLAGS : state->flags) |
                     KYMO_ENTRY_RUNS,
                 hook->ns);
}

void scheduling_take_wake(struct scheduling *scheduling, uint32_t node, uint64_t task_id,
                          uint64_t ns, uint32_t waker)
{
    struct task_state *state = state_of(scheduling, key_of(scheduling, node, task_id), node);

    if (state == NULL)
        return;
    if ((state->flags & KYMO_ENTRY_WAS_WOKEN) == 0)
        state->waker = waker;
    if (state->woken_ns == 0)
        state->woken_ns = ns;
    change_state(scheduling, state,
                 (state->flags & (KEPT_FLAGS | KYMO_ENTRY_RUNS)) | KYMO_ENTRY_WAS_WOKEN, ns);
}

/* The last state takes the place of one that nothing else refers to, as fibers end by the million.
 */
static void forget_state(struct scheduling *scheduling, struct task_state *state)
{
    uint32_t index = (uint32_t)(state - scheduling->states.items);
    uint32_t last = (uint32_t)scheduling->states.count - 1;

    for (size_t i = 0; i < scheduling->locks.count; i++) {
        if (scheduling->locks.items[i].holder == index)
            scheduling->locks.items[i].holder = NO_INDEX;
    }
    if (((state->flags | scheduling->states.items[last].flags) & KYMO_ENTRY_HAS_PRIORITY) != 0 ||
        scheduling->locks.count != 0) {
        state->flags = 0;
        return;
    }
    for (size_t i = 0; i < scheduling->running.count; i++) {
        uint32_t *running = &scheduling->running.items[i];

        *running = *running == index + 1 ? 0 : *running == last + 1 ? index + 1 : *running;
    }

    uint32_t key = state->key;

    *state = scheduling->states.items[--scheduling->states.count];
    id_map_put(&scheduling->state_by_key, state->key, index);
    id_map_remove(&scheduling->state_by_key, key);
}

void scheduling_take_task_end(struct scheduling *scheduling, uint64_t task_id, uint64_t ns)
{
    size_t sets = metadata_of(scheduling)->is_lean ? 0 : metadata_of(scheduling)->set_names.count;

    for (uint32_t set = 0; set == 0 || (set < sets && set < SETS_SEARCHED); set++) {
        struct task_state *state = find_state(scheduling, kymo_task_key(set, task_id));

        if (state != NULL && state->flags != 0) {
            draw_state(scheduling, state, ns);
            forget_state(scheduling, state);
        }
    }
}

/* With a holder of NO_INDEX, any will do. */
static struct held_lock *find_lock(const struct scheduling *scheduling, uint32_t object,
                                   uint32_t holder)
{
    for (size_t i = 0; i < scheduling->locks.count; i++) {
        struct held_lock *lock = &scheduling->locks.items[i];

        if (lock->object == object && (holder == NO_INDEX || lock->holder == holder))
            return lock;
    }
    return NULL;
}

const struct held_lock *awaited_lock(const struct scheduling *scheduling,
                                     const struct task_state *state)
{
    return (state->flags & KYMO_ENTRY_IS_BLOCKED) != 0 && state->object != 0
               ? find_lock(scheduling, state->object, NO_INDEX)
               : NULL;
}

bool is_deadlocked(const struct scheduling *scheduling, const struct task_state *state)
{
    for (size_t steps = 0; steps <= scheduling->locks.count; steps++) {
        const struct held_lock *lock = awaited_lock(scheduling, state);

        if (lock == NULL || lock->holder == NO_INDEX)
            return lock != NULL;
        state = &scheduling->states.items[lock->holder];
    }
    return true;
}

static void take_block(struct scheduling *scheduling, struct task_state *state, uint32_t object,
                       uint64_t ns)
{
    const struct held_lock *lock = object != 0 ? find_lock(scheduling, object, NO_INDEX) : NULL;
    bool is_inverted = lock != NULL && lock->holder != NO_INDEX &&
                       scheduling->states.items[lock->holder].priority < state->priority;

    judge_response(scheduling, state, ns, false);
    state->woken_ns = 0;
    change_state(scheduling, state,
                 (state->flags & (KEPT_FLAGS | KYMO_ENTRY_RUNS)) | KYMO_ENTRY_IS_BLOCKED |
                     (is_inverted ? KYMO_ENTRY_IS_INVERTED : 0),
                 ns);
    state->object = object;
    state->holder_node = lock != NULL ? lock->node : NO_INDEX;
    if (!is_deadlocked(scheduling, state))
        return;
    while (state != NULL && state->deadlocked_ns == 0) {
        state->deadlocked_ns = ns;
        lock = awaited_lock(scheduling, state);
        state = lock->holder != NO_INDEX ? &scheduling->states.items[lock->holder] : NULL;
    }
}

void scheduling_take_kernel_event(struct scheduling *scheduling, uint32_t key,
                                  const struct event *event)
{
    uint32_t value = (uint32_t)event->data;
    struct task_state *state =
        state_of(scheduling, key, event->role == ROLE_PRIORITY ? value >> 16 : NO_INDEX);

    if (state == NULL)
        return;

    uint32_t index = (uint32_t)(state - scheduling->states.items);
    struct held_lock *lock;

    /* A task may get its state in the middle of a run. */
    for (uint32_t i = 0; state->since_ns == 0 && i < scheduling->phases->executors.count; i++) {
        const struct executor_state *run = &scheduling->phases->executors.items[i];

        if (run->phase == KYMO_PHASE_RUNNING && key_of(scheduling, run->node, run->task_id) == key)
            scheduling_take_hook(scheduling, &(struct hook){ROLE_RUN_CONTINUES, event->ns, i,
                                                            run->node, .task_id = run->task_id});
    }
    if (event->role == ROLE_PRIORITY) {
        /* After a loss, this may only be a change for a task that is blocked. */
        if (state->since_ns == 0 && !has_gap_since(scheduling->analysis, 0))
            state->since_ns = event->ns;
        give_priority(scheduling, state, (int16_t)value);
    } else if (event->role == ROLE_BLOCK) {
        take_block(scheduling, state, value, event->ns);
    } else if (event->role == ROLE_ACQUIRE && scheduling->locks.count < LOCKS_MAX) {
        *LIST_ADD(scheduling->locks) = (struct held_lock){value, index, state->node};
    } else if (event->role == ROLE_RELEASE &&
               ((lock = find_lock(scheduling, value, index)) != NULL ||
                (lock = find_lock(scheduling, value, NO_INDEX)) != NULL)) {
        *lock = scheduling->locks.items[--scheduling->locks.count];
    }
}

void scheduling_take_gap(struct scheduling *scheduling)
{
    scheduling->locks.count = scheduling->running.count = 0;
    for (size_t i = 0; i < scheduling->states.count; i++) {
        struct task_state *state = &scheduling->states.items[i];

        state->flags &= KEPT_FLAGS;
        state->since_ns = state->woken_ns = state->deadlocked_ns = 0;
    }
}
