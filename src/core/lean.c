/*
 * The hooks of a build with KYMO_LEAN. Each writes one item and keeps its task's entry, and the
 * command works out the rest. With KYMO_TASK_TOTALS they also sum each task's and interrupt's time.
 */
#include "core/classes.h"
#include "core/ring.h"
#include "core/task_states.h"

#if KYMO_LEAN

#define LEVELS 8u
#define RUNS_NEST (KYMO_MAX_EXECUTORS > 1)

/* No run has this data, since it names no task. */
#define IS_BETWEEN_RUNS KYMO_LEAN_FIELD_LIMIT

static struct lean_executor {
    /* NULL outside a run, and in that of a task without an entry. */
    struct kymo_task_entry *entry;
    /* The data of its open run's SWITCH; or IS_BETWEEN_RUNS; or zero before its first. */
    uint32_t run;
    uint8_t core;
    /* With totals: the place of its open run in its core's `levels`. */
    uint8_t level;
} executors[KYMO_MAX_EXECUTORS];

/*
 * For totals, what is in progress on each core. Level 0 is a run that preempts no other. The rest
 * are interrupts and the runs inside them. A level is NULL if it has no row to be billed to.
 */
static struct nesting {
    struct kymo_usage *levels[LEVELS];
    uint32_t depth;
    /* An executor has level 0. */
    bool has_base;
} nestings[KYMO_HISTORY_SLOTS != 0 ? KYMO_CORES : 1]; /* NOLINT(bugprone-branch-clone) */

static __attribute__((noinline)) uint64_t record_slowly(kymo_event event, uintptr_t data,
                                                        bool is_on)
{
    return is_on ? kymo_ring_write(NULL, &(struct kymo_item){event, data}, 1, NULL)
                 : kymo_port_counter();
}

/* Returns the time. Interrupts are masked. */
KYMO_HOT uint64_t record(kymo_event event, uintptr_t data)
{
    struct kymo_claim claim;
    uint64_t now = kymo_claim_time(&claim);

    if (!kymo_claim_in_window(&claim, true))
        return record_slowly(event, data, kymo_is_on(KYMO_RUN_EVENTS));
    kymo_put_one(&claim, event, data);
    return now;
}

/* For all hooks but the switch, which is worth a copy of its own. */
static __attribute__((noinline)) uint64_t record_other(kymo_event event, uintptr_t data)
{
    return record(event, data);
}

/* Ends the top level, and takes its time out of those below. */
static void pop(struct nesting *nesting, uint64_t now)
{
    const struct kymo_usage *top = nesting->levels[nesting->depth];
    uint64_t ticks = top != NULL ? now - top->start : 0;

    for (uint32_t level = nesting->depth--; level-- != 0;) {
        if (nesting->levels[level] != NULL)
            nesting->levels[level]->start += ticks;
    }
}

static uint32_t push(struct nesting *nesting, struct kymo_usage *usage)
{
    nesting->depth += nesting->depth != LEVELS - 1;
    nesting->levels[nesting->depth] = usage;
    return nesting->depth;
}

/* A kernel may switch tasks in a handler. The rest of that handler is then the next task's time. */
static __attribute__((noinline)) void end_levels_above(struct nesting *nesting, uint32_t level,
                                                       uint64_t now)
{
    while (nesting->depth > level) {
        struct kymo_usage *top = nesting->levels[nesting->depth];

        pop(nesting, now);
        if (top != NULL)
            kymo_end_usage(top, now);
    }
}

/* For totals: takes the executor's open run off its core. Returns its row, or NULL. */
KYMO_HOT struct kymo_usage *leave_level(const struct lean_executor *executor, uint64_t now)
{
    struct nesting *nesting = &nestings[kymo_this_core()];
    uint32_t level = RUNS_NEST ? executor->level : 0;

    if (RUNS_NEST && executor->run % KYMO_LEAN_FIELD_LIMIT == 0)
        return NULL;
    if (kymo_unlikely(nesting->depth > level))
        end_levels_above(nesting, level, now);

    struct kymo_usage *usage = nesting->depth == level ? nesting->levels[level] : NULL;

    if (level == 0) {
        nesting->levels[0] = NULL;
        if (RUNS_NEST)
            nesting->has_base = false;
    } else if (nesting->depth == level) {
        pop(nesting, now);
    }
    return usage;
}

KYMO_HOT void enter_level(struct lean_executor *executor, struct kymo_usage *usage, uint64_t now)
{
    struct nesting *nesting = &nestings[kymo_this_core()];

    if (RUNS_NEST && nesting->has_base) {
        executor->level = (uint8_t)push(nesting, usage);
        return;
    }
    if (RUNS_NEST) {
        end_levels_above(nesting, 0, now);
        executor->level = 0;
        nesting->has_base = true;
    }
    nesting->levels[0] = usage;
}

KYMO_HOT void end_run(struct lean_executor *executor, uint64_t now)
{
    struct kymo_usage *usage = kymo_has_histories() ? leave_level(executor, now) : NULL;
    struct kymo_task_entry *entry = executor->entry;

    if (entry == NULL)
        return;
    if (usage != NULL)
        kymo_history_ends_run(entry, usage, now);
    kymo_entry_ends_run(entry, now);
}

KYMO_HOT uint32_t key_of(const kymo_executor *handle, uintptr_t task)
{
    return kymo_task_key(kymo_handle_set(handle), task);
}

/* A task without an entry gets a number that none has, so that the data is never zero. */
KYMO_HOT uint32_t data_of(const kymo_executor *handle, const struct kymo_task_entry *entry)
{
    return entry != NULL
               ? kymo_lean_data(kymo_handle_index(handle), entry->node, kymo_number_of(entry))
               : kymo_lean_data(kymo_handle_index(handle), KYMO_NODE_OTHER,
                                KYMO_LEAN_FIELD_LIMIT - 1);
}

void kymo_on_switch(kymo_executor *handle, uintptr_t next)
{
    uint32_t index = kymo_handle_index(handle);
    kymo_port_hold hold;

    if (index >= KYMO_MAX_EXECUTORS || kymo_running() == NULL)
        return;
    kymo_hold_tables(&hold);

    struct lean_executor *executor = &executors[index];
    uint32_t key = key_of(handle, next);
    struct kymo_task_entry *entry = &kymo_entries()[kymo_home_of(key)];

    if (kymo_unlikely(entry->key != key || entry->flags == 0))
        entry = kymo_entry_of(key);

    uint32_t data = data_of(handle, entry);
    uint64_t now = record(KYMO_OWN_SWITCH, data);

    if (kymo_unlikely(executor->run == 0))
        kymo_executor_starts(index, now);
    end_run(executor, now);
    executor->run = data;
    executor->entry = entry;
    if (!KYMO_ONE_CORE)
        executor->core = (uint8_t)kymo_this_core();
    if (kymo_has_histories()) {
        struct kymo_task_history *history = entry != NULL ? kymo_history_of(entry) : NULL;

        enter_level(executor, history != NULL ? &history->usage : NULL, now);
        if (entry != NULL)
            kymo_history_begins_run(entry, history, now);
    }
    if (entry != NULL)
        kymo_entry_begins_run(entry, index, now);
    kymo_release_tables(&hold);
}

void kymo_on_run_begin(kymo_executor *executor, uintptr_t task)
{
    kymo_on_switch(executor, task);
}

static void leave_run(const kymo_executor *handle, kymo_event event)
{
    uint32_t index = kymo_handle_index(handle);
    kymo_port_hold hold;

    if (index >= KYMO_MAX_EXECUTORS || kymo_running() == NULL)
        return;
    kymo_hold_tables(&hold);
    end_run(&executors[index], record_other(event, index));
    if (executors[index].run != 0)
        executors[index].run = IS_BETWEEN_RUNS;
    executors[index].entry = NULL;
    kymo_release_tables(&hold);
}

void kymo_on_run_end(kymo_executor *executor, uintptr_t task)
{
    (void)task;
    leave_run(executor, KYMO_OWN_LEAVE);
}

void kymo_on_idle(kymo_executor *executor)
{
    leave_run(executor, KYMO_OWN_IDLE);
}

void kymo_on_pass(kymo_executor *executor)
{
    (void)executor;
}

void kymo_on_wake(kymo_executor *executor, uintptr_t task)
{
    kymo_port_hold hold;

    kymo_hold_tables(&hold);

    struct kymo_task_entry *entry = kymo_search_entries(key_of(executor, task));

    if (entry != NULL && executor != NULL)
        kymo_entry_wakes(entry, kymo_running() != NULL
                                    ? record_other(KYMO_OWN_READY, data_of(executor, entry))
                                    : 0);
    kymo_release_tables(&hold);
}

/* Records an edge of an interrupt, and for totals bills its time. */
static void take_edge(uintptr_t vector, kymo_event event)
{
    struct nesting *nesting = &nestings[kymo_this_core()];
    kymo_port_hold hold;

    if (kymo_running() == NULL)
        return;
    kymo_hold_tables(&hold);

    uint64_t now = kymo_is_on(event) ? record_other(event, vector) : kymo_port_counter();
    const struct kymo_usage *top = nesting->levels[nesting->depth];

    if (event == KYMO_EVENT_INTERRUPT_ENTRY) {
        struct kymo_usage *usage = kymo_interrupt_usage(vector);

        if (usage != NULL)
            nesting->levels[push(nesting, usage)]->start = now;
    } else if (nesting->depth != 0 && top != NULL && top->vector == (uint32_t)vector + 1) {
        end_levels_above(nesting, nesting->depth - 1, now);
    }
    kymo_release_tables(&hold);
}

void kymo_on_interrupt_entry(uintptr_t vector)
{
    kymo_port_enter_interrupt();
    if (kymo_has_histories())
        take_edge(vector, KYMO_EVENT_INTERRUPT_ENTRY);
    else
        kymo_record(KYMO_EVENT_INTERRUPT_ENTRY, vector);
}

void kymo_on_interrupt_exit(uintptr_t vector)
{
    if (kymo_has_histories())
        take_edge(vector, KYMO_EVENT_INTERRUPT_EXIT);
    else
        kymo_record(KYMO_EVENT_INTERRUPT_EXIT, vector);
}

bool kymo_lean_assign(uint32_t key, uint32_t node)
{
    kymo_port_hold hold;

    kymo_hold_tables(&hold);

    struct kymo_task_entry *entry =
        node != KYMO_NODE_UNNAMED ? kymo_claim_entry(key, node) : kymo_search_entries(key);

    if (node == KYMO_NODE_UNNAMED && entry != NULL) {
        kymo_record(KYMO_EVENT_THREAD_DELETE, kymo_number_of(entry));
        kymo_free_entry(entry);
    }
    kymo_release_tables(&hold);
    return entry != NULL;
}

/* Executors that preempt others are usually opened after them. */
bool kymo_lean_run(uintptr_t *number, uint32_t *run_key)
{
    for (uint32_t i = KYMO_MAX_EXECUTORS; i-- != 0;) {
        uint32_t run = executors[i].run;

        if (run % KYMO_LEAN_FIELD_LIMIT != 0 && executors[i].core == kymo_this_core()) {
            *number = run % KYMO_LEAN_FIELD_LIMIT;
            *run_key = kymo_run_key(i, run / KYMO_LEAN_FIELD_LIMIT % KYMO_LEAN_FIELD_LIMIT);
            return true;
        }
    }
    return false;
}

void kymo_lean_start(void)
{
    __builtin_memset(executors, 0, sizeof executors);
    if (kymo_has_histories())
        __builtin_memset(nestings, 0, sizeof nestings);
}

#endif
