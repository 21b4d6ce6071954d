/* Every process's locks by the time waited for them, and their deadlocks, for text and JSON. */
#ifndef KYMO_HOST_REPORT_LOCK_ROWS_H
#define KYMO_HOST_REPORT_LOCK_ROWS_H

#include "format/lock_holders.h"
#include "host/profile/session.h"

struct lock_row {
    const struct session *session;
    const struct noted_lock *lock;
    size_t order;
};

typedef LIST(struct lock_row) lock_list;

extern const char *const lock_kind_words[KYMO_LOCK_KINDS];

lock_list rank_locks(const struct session *first, bool have_holders);

bool is_open_wait(const struct noted_waits *waits);

/* Whether going from each waiter to its holder leads back to this one, in at most 64 steps. */
bool is_deadlocked(const struct lock_row *row, const struct noted_waits *wait);

/* NULL if it is not known. The text holds until the next call. */
const char *lock_code_text(const struct lock_row *row, uint64_t code);

/* The caller frees it. */
char *lock_name(const struct lock_row *row);

#endif
