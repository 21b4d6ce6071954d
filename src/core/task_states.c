/*
 * Keeps each task's state, the locks that are held, and each task's longest episodes.
 *
 * Who filled an episode is known by periods of contention. One begins when a task is woken while no
 * other waits. Each task and interrupt sums its ticks in the current period, at a constant cost,
 * and only a new longest episode looks through those sums.
 */
#include "core/task_states.h"

const struct kymo_table_hooks *kymo_table_hooks;

static struct {
    uint64_t start;
    /* The ticks that have been added to any sum since. */
    uint64_t billed;
    /* The tasks that are ready, or wait for a lock. */
    uint32_t waiters;
    /* The `woken_at` of the task whose wake-up began it, or NULL. */
    const uint64_t *responder;
} period;

#define table_of(table, type) ((type *)kymo_tables_view()->tables[KYMO_TABLE_##table])

static void count_refusal(void)
{
    uint32_t *count = &kymo_tables_view()->header->tasks.refusals;

    *count += *count != UINT32_MAX;
}

struct kymo_task_entry *kymo_search_entries(uint32_t key)
{
    struct kymo_task_entry *entry = &kymo_entries()[kymo_home_of(key)];

    for (uint32_t left = kymo_rows(TASKS); left != 0; left--) {
        if (entry->key == key && entry->flags != 0)
            return entry;
        if (++entry == kymo_entries() + kymo_rows(TASKS))
            entry = kymo_entries();
    }
    return NULL;
}

/*
 * A history outlasts its task, and goes on for the next task of that node. So this prefers such an
 * entry, then one that was never used, and of those the nearest to the key's home.
 */
static struct kymo_task_entry *find_free_entry(uint32_t key, uint32_t node)
{
    struct kymo_task_entry *best = NULL;
    uint32_t best_rank = 0;

    for (uint32_t i = 0; i != kymo_rows(TASKS); i++) {
        struct kymo_task_entry *entry = &kymo_entries()[(kymo_home_of(key) + i) % kymo_rows(TASKS)];
        uint32_t rank = entry->flags != 0                          ? 0
                        : !kymo_has_histories()                    ? 1
                        : kymo_history_of(entry)->usage.count == 0 ? 2
                        : entry->node == node                      ? 3
                                                                   : 1;

        if (rank > best_rank) {
            best = entry;
            best_rank = rank;
        }
    }
    return best;
}

struct kymo_task_entry *kymo_claim_entry(uint32_t key, uint32_t node)
{
    struct kymo_task_entry *entry = kymo_search_entries(key);

    if (entry == NULL && (entry = find_free_entry(key, node)) != NULL) {
        if (kymo_has_histories() &&
            (entry->node != node || kymo_history_of(entry)->usage.count == 0)) {
            if (kymo_history_of(entry)->usage.count != 0)
                count_refusal();
            __builtin_memset(kymo_history_of(entry), 0, sizeof(struct kymo_task_history));
        }
        *entry = (struct kymo_task_entry){.key = key, .flags = KYMO_ENTRY_IN_USE};
    }
    if (entry != NULL)
        entry->node = (uint16_t)node;
    else
        count_refusal();
    return entry;
}

struct kymo_task_entry *kymo_entry_of(uint32_t key)
{
    struct kymo_task_entry *entry = kymo_search_entries(key);

    return entry != NULL ? entry : kymo_claim_entry(key, KYMO_NODE_UNNAMED);
}

KYMO_HOT bool is_waiter(uint32_t flags)
{
    return kymo_is_ready(flags) || (flags & KYMO_ENTRY_CONTENDS) != 0;
}

static void set_flags(struct kymo_task_entry *entry, uint32_t flags)
{
    if (kymo_has_histories())
        period.waiters += (uint32_t)is_waiter(flags) - is_waiter(entry->flags);
    entry->flags = (uint16_t)flags;
}

/* With a holder of NULL, any will do. An object of zero finds a free row. */
static struct kymo_held_lock *find_lock(uint32_t object, const struct kymo_task_entry *holder)
{
    struct kymo_held_lock *lock = table_of(LOCKS, struct kymo_held_lock);

    for (uint32_t left = kymo_rows(LOCKS); left != 0; left--, lock++) {
        if (lock->object == object && (holder == NULL || lock->holder == kymo_number_of(holder)))
            return lock;
    }
    return NULL;
}

void kymo_free_entry(struct kymo_task_entry *entry)
{
    struct kymo_held_lock *locks = table_of(LOCKS, struct kymo_held_lock);

    for (uint32_t i = 0; i != kymo_rows(LOCKS); i++) {
        if (locks[i].holder == kymo_number_of(entry))
            locks[i].holder = 0;
    }
    if (kymo_has_histories())
        kymo_history_of(entry)->woken_at = kymo_history_of(entry)->stack = 0;
    set_flags(entry, 0);
}

struct kymo_usage *kymo_interrupt_usage(uintptr_t vector)
{
    struct kymo_usage *usage = table_of(INTERRUPTS, struct kymo_usage);

    for (uint32_t left = kymo_rows(INTERRUPTS); left != 0; left--, usage++) {
        if (usage->vector == 0)
            usage->vector = (uint32_t)vector + 1;
        if (usage->vector == (uint32_t)vector + 1)
            return usage;
    }
    if (kymo_rows(INTERRUPTS) != 0)
        count_refusal();
    return NULL;
}

/* Returns its ticks. */
KYMO_HOT uint64_t end_usage(struct kymo_usage *usage, uint64_t now)
{
    uint64_t ticks = now - usage->start;

    usage->count++;
    usage->ticks += ticks;
    if (kymo_unlikely(ticks > usage->longest)) {
        usage->longest = ticks;
        usage->longest_end = now;
    }
    if (usage->period == (uint32_t)period.start) {
        usage->period_ticks += ticks;
        period.billed += ticks;
    } else {
        /* One that began before the period has only what nothing else has had of it. */
        usage->period = (uint32_t)period.start;
        usage->period_ticks = usage->start >= period.start
                                  ? ticks
                                  : kymo_ticks_between(period.billed, now - period.start);
        period.billed += usage->period_ticks;
    }
    return ticks;
}

void kymo_end_usage(struct kymo_usage *usage, uint64_t now)
{
    end_usage(usage, now);
}

static void rank(struct kymo_episode *episode, const struct kymo_usage *usage, uint64_t who)
{
    const uint64_t mask = (UINT64_C(1) << KYMO_BLAME_TICKS_BITS) - 1;
    uint64_t next = who << KYMO_BLAME_TICKS_BITS | (usage->period_ticks & mask);

    for (unsigned i = 0; i < KYMO_BLAMED && usage->period == (uint32_t)period.start; i++) {
        uint64_t other = episode->blamed[i];

        if ((next & mask) > (other & mask)) {
            episode->blamed[i] = next;
            next = other;
        }
    }
}

/* Returns whether it is the longest so far. An episode cannot be older than the recording. */
static __attribute__((noinline)) bool end_episode(const struct kymo_task_entry *entry,
                                                  enum kymo_episode_kind kind, uint64_t now)
{
    struct kymo_task_history *history = kymo_history_of(entry);
    struct kymo_episode *episode = &history->worst[kind];
    uint64_t since = kind == KYMO_RESPONSE_EPISODE ? history->woken_at : entry->since;

    if (now - since <= episode->ticks || since > now ||
        since < kymo_tables_view()->header->started.counter)
        return false;
    *episode = (struct kymo_episode){.ticks = now - since, .end = now};
    for (const struct kymo_task_entry *other = kymo_entries();
         other != kymo_entries() + kymo_rows(HISTORIES); other++) {
        if (other != entry && other->executor == entry->executor)
            rank(episode, &kymo_history_of(other)->usage, other->node);
    }
    for (uint32_t i = 0; i != kymo_rows(INTERRUPTS); i++)
        rank(episode, table_of(INTERRUPTS, struct kymo_usage) + i, KYMO_BLAMES_INTERRUPT | i);
    return true;
}

/* The holder is noted as the wait begins, before it can inherit a priority. */
static void end_contention(const struct kymo_task_entry *entry, uint64_t now)
{
    struct kymo_task_history *history = kymo_history_of(entry);
    uint32_t lesser_holder = history->usage.lesser_holder;

    if ((entry->flags & KYMO_ENTRY_IS_INVERTED) != 0 &&
        end_episode(entry, KYMO_LOCK_EPISODE, now)) {
        history->worst[KYMO_LOCK_EPISODE].object = entry->object;
        history->worst[KYMO_LOCK_EPISODE].holder_node = lesser_holder;
    }
}

void kymo_history_begins_run(struct kymo_task_entry *entry, struct kymo_task_history *history,
                             uint64_t now)
{
    uint32_t flags = entry->flags;
    uint64_t ticks = now - entry->since;

    history->usage.start = now;
    if ((flags & KYMO_ENTRY_WAS_WOKEN) != 0 && kymo_likely((int64_t)ticks >= 0)) {
        history->wakes++;
        history->wake_ticks += ticks;
        if (kymo_unlikely(ticks > history->longest_wake))
            history->longest_wake = ticks;
    }
    if (kymo_unlikely(flags & KYMO_ENTRY_CONTENDS)) {
        period.waiters--;
        end_contention(entry, now);
    } else if (kymo_is_ready(flags)) {
        period.waiters--;
        if (kymo_unlikely(ticks > history->worst[KYMO_READY_EPISODE].ticks))
            end_episode(entry, KYMO_READY_EPISODE, now);
    }
}

void kymo_history_ends_run(struct kymo_task_entry *entry, struct kymo_usage *usage, uint64_t now)
{
    uint32_t flags = entry->flags;

    if ((flags & KYMO_ENTRY_RUNS) != 0 && kymo_is_ready(flags - KYMO_ENTRY_RUNS))
        period.waiters++;
    if (end_usage(usage, now) > kymo_fixed(kymo_tables_recorder())->stall_ticks && KYMO_LEAN)
        kymo_tables_view()->header->tasks.stalls++;
}

/* A task that is still responding needs the period that it began in, unless it never blocks. */
static bool is_responding(uint64_t now)
{
    return period.responder != NULL && *period.responder != 0 &&
           now - *period.responder < kymo_fixed(kymo_tables_recorder())->stall_ticks;
}

void kymo_entry_wakes(struct kymo_task_entry *entry, uint64_t now)
{
    if (kymo_has_histories()) {
        uint64_t *woken_at = &kymo_history_of(entry)->woken_at;

        if (entry->flags & KYMO_ENTRY_CONTENDS)
            end_contention(entry, now);
        if (period.waiters == 0 && !is_responding(now)) {
            period.start = now;
            period.billed = 0;
            period.responder = woken_at;
        }
        if (*woken_at == 0)
            *woken_at = now;
    }
    if (!kymo_is_ready(entry->flags) && (entry->flags & KYMO_ENTRY_RUNS) == 0)
        entry->since = now;
    set_flags(entry, (entry->flags & (KYMO_ENTRY_HAS_PRIORITY | KYMO_ENTRY_RUNS)) |
                         KYMO_ENTRY_IN_USE | KYMO_ENTRY_WAS_WOKEN);
}

void kymo_entry_gets_priority(struct kymo_task_entry *entry, int16_t priority, uint64_t now)
{
    if (entry->flags == KYMO_ENTRY_IN_USE)
        entry->since = now;
    entry->priority = priority;
    set_flags(entry, entry->flags | KYMO_ENTRY_HAS_PRIORITY);
}

void kymo_entry_blocks(struct kymo_task_entry *entry, uint32_t object, uint64_t now)
{
    const struct kymo_held_lock *lock = object != 0 ? find_lock(object, NULL) : NULL;
    bool is_inverted = lock != NULL && lock->holder != 0 &&
                       kymo_entries()[lock->holder - 1].priority < entry->priority;

    if (kymo_has_histories()) {
        struct kymo_task_history *history = kymo_history_of(entry);

        if (history->woken_at != 0)
            end_episode(entry, KYMO_RESPONSE_EPISODE, now);
        history->woken_at = 0;
        history->usage.lesser_holder = is_inverted ? lock->node : 0;
    }
    entry->since = now;
    entry->object = object;
    set_flags(entry, (entry->flags & (KYMO_ENTRY_HAS_PRIORITY | KYMO_ENTRY_RUNS)) |
                         KYMO_ENTRY_IN_USE | KYMO_ENTRY_IS_BLOCKED |
                         (lock != NULL ? KYMO_ENTRY_CONTENDS : 0) |
                         (is_inverted ? KYMO_ENTRY_IS_INVERTED : 0));
}

void kymo_entry_acquires(const struct kymo_task_entry *entry, uint32_t object)
{
    struct kymo_held_lock *lock = find_lock(0, NULL);

    if (lock != NULL)
        *lock = (struct kymo_held_lock){object, (uint16_t)kymo_number_of(entry), entry->node};
    else
        count_refusal();
}

/* A semaphore may be given back by another task than the one that took it. */
void kymo_entry_releases(const struct kymo_task_entry *entry, uint32_t object)
{
    struct kymo_held_lock *lock = find_lock(object, entry);

    if (lock != NULL || (lock = find_lock(object, NULL)) != NULL)
        *lock = (struct kymo_held_lock){0};
}

void kymo_executor_starts(uint32_t executor, uint64_t now)
{
    for (uint32_t i = 0; i != kymo_rows(TASKS); i++) {
        struct kymo_task_entry *entry = &kymo_entries()[i];

        if (entry->executor != executor)
            continue;
        entry->since = now;
        if (kymo_has_histories() && kymo_history_of(entry)->woken_at != 0)
            kymo_history_of(entry)->woken_at = now;
    }
}
