#include "host/export/report/lock_rows.h"

#include <inttypes.h>

const char *const lock_kind_words[KYMO_LOCK_KINDS] = {"mutex", "rwlock", "condition", "semaphore"};

static int longest_first(const void *left, const void *right)
{
    const struct lock_row *a = left;
    const struct lock_row *b = right;

    return a->lock->sums.ns != b->lock->sums.ns ? RISING(b->lock->sums.ns, a->lock->sums.ns)
                                                : RISING(a->order, b->order);
}

lock_list rank_locks(const struct session *first, bool have_holders)
{
    lock_list rows = {0};
    size_t order = 0;

    for (const struct session *session = first; session != NULL; session = session->next) {
        const struct noted_usage *usage = &session->recording->metadata.usage;

        for (size_t i = 0; i < usage->locks.count; i++) {
            if (kymo_has_holder(usage->locks.items[i].kind) == have_holders)
                *LIST_ADD(rows) = (struct lock_row){session, &usage->locks.items[i], order++};
        }
    }
    sort_items(rows.items, rows.count, sizeof *rows.items, longest_first);
    return rows;
}

bool is_open_wait(const struct noted_waits *waits)
{
    return waits->waiter.thread != 0;
}

/* The holder that a thread is still waiting for, or 0. */
static uint64_t blocker_of(const struct noted_usage *usage, uint64_t thread)
{
    for (size_t i = 0; thread != 0 && i < usage->locks.count; i++) {
        const struct noted_lock *lock = &usage->locks.items[i];

        for (size_t j = 0; j < lock->waits.count; j++) {
            if (lock->waits.items[j].waiter.thread == thread)
                return lock->waits.items[j].holder.thread;
        }
    }
    return 0;
}

bool is_deadlocked(const struct lock_row *row, const struct noted_waits *wait)
{
    uint64_t thread = wait->holder.thread;

    for (unsigned steps = 0; steps < 64 && thread != 0 && thread != wait->waiter.thread; steps++)
        thread = blocker_of(&row->session->recording->metadata.usage, thread);
    return thread == wait->waiter.thread;
}

/* An address is taken to be of the module that had it last, or of the first if all are gone. */
static uint64_t moment_of(const struct lock_row *row, uint64_t address)
{
    const struct metadata *metadata = &row->session->recording->metadata;

    return module_at(metadata, address, UINT64_MAX - 1) != NO_INDEX ? UINT64_MAX - 1 : 0;
}

const char *lock_code_text(const struct lock_row *row, uint64_t code)
{
    return code != 0 ? symbols_describe(row->session->symbols, code, moment_of(row, code), false)
                     : NULL;
}

char *lock_name(const struct lock_row *row)
{
    if (row->lock->address == 0)
        return format_text("(other)");
    return symbols_describe_data(row->session->symbols, row->lock->address, UINT64_MAX - 1);
}
