#include "host/export/report/locks.h"

#include "host/export/report/lock_rows.h"
#include "host/util/table.h"

#include <inttypes.h>
#include <stdlib.h>

#define LOCKS_SHOWN 10u
#define CONDITIONS_SHOWN 5u
#define OPEN_WAITS_SHOWN 10u

static char *thread_text(const struct noted_party *party)
{
    if (party->thread == 0)
        return format_text("an unknown thread");
    return format_text("%s (%" PRIu64 ")", party->name[0] != '\0' ? party->name : "thread",
                       party->thread);
}

static void print_holder(const struct lock_row *row, const struct noted_party *holder, FILE *out)
{
    char *thread = thread_text(holder);

    print_line(out, "    held by %s%s%s", thread, holder->code != 0 ? ", who took it in " : "",
               holder->code != 0 ? lock_code_text(row, holder->code) : "");
    free(thread);
}

/* NULL if it has none. One with a known holder tells more than a longer one without. */
static const struct noted_waits *worst_waits(const struct noted_lock *lock)
{
    const struct noted_waits *worst = NULL;

    for (size_t i = 0; i < lock->waits.count; i++) {
        const struct noted_waits *waits = &lock->waits.items[i];
        int tells =
            worst != NULL ? RISING(waits->holder.thread != 0, worst->holder.thread != 0) : 1;

        if (tells > 0 || (tells == 0 && waits->ns > worst->ns))
            worst = waits;
    }
    return worst;
}

static void add_row(struct table *table, const struct lock_row *row, bool shows_pid)
{
    const struct noted_lock *lock = row->lock;
    const struct noted_waits *worst = worst_waits(lock);
    char *name = lock_name(row);
    char *pid = format_text("%" PRIu64, row->session->recording->metadata.pid);
    char *holder = NULL;

    if (worst != NULL && worst->holder.thread != 0) {
        char *thread = thread_text(&worst->holder);

        holder =
            format_text("%s%s%s", thread, worst->holder.code != 0 ? " from " : "",
                        worst->holder.code != 0 ? lock_code_text(row, worst->holder.code) : "");
        free(thread);
    }
    table_add(table, name);
    table_add(table, shows_pid ? pid : "");
    table_add(table, lock_kind_words[lock->kind]);
    table_add(table, count_text(lock->sums.waits).text);
    table_add(table, duration_text(lock->sums.ns).text);
    table_add(table, duration_text(lock->sums.max_ns).text);
    table_add(table, worst != NULL && worst->waiter.code != 0
                         ? lock_code_text(row, worst->waiter.code)
                         : "-");
    table_add(table, holder != NULL ? holder : kymo_has_holder(lock->kind) ? "-" : "");
    free(name);
    free(pid);
    free(holder);
}

static void print_table(const lock_list *rows, bool have_holders, bool shows_pid, FILE *out)
{
    struct table table = {.alignments = "lrlrrrll"};
    size_t shown = have_holders ? LOCKS_SHOWN : CONDITIONS_SHOWN;

    table_add(&table, have_holders ? "lock" : "name");
    table_add(&table, shows_pid ? "pid" : "");
    table_add_headings(&table, "kind|waits|waited|longest|mostly in");
    table_add(&table, have_holders ? "held by" : "");
    for (size_t i = 0; i < rows->count && i < shown; i++)
        add_row(&table, &rows->items[i], shows_pid);
    table_print(&table, out);
    print_rest(out, rows->count, shown);
    fputc('\n', out);
}

static void print_open_wait(const struct lock_row *row, const struct noted_waits *wait,
                            bool in_deadlock, FILE *out)
{
    char *thread = thread_text(&wait->waiter);
    char *name = lock_name(row);

    print_line(out, "  %s%s had waited %s for %s in %s", in_deadlock ? "Deadlock: " : "", thread,
               duration_text(wait->ns).text, name,
               wait->waiter.code != 0 ? lock_code_text(row, wait->waiter.code)
                                      : "an unknown place");
    print_holder(row, &wait->holder, out);
    free(thread);
    free(name);
}

/* Adds to `count` those that are in a deadlock, or those that are not. */
static void print_open_waits(const lock_list *rows, bool in_deadlock, size_t *count, FILE *out)
{
    for (const struct lock_row *row = rows->items; row != rows->items + rows->count; row++) {
        for (size_t i = 0; i < row->lock->waits.count; i++) {
            const struct noted_waits *wait = &row->lock->waits.items[i];

            if (!is_open_wait(wait) || is_deadlocked(row, wait) != in_deadlock)
                continue;
            if (*count == 0)
                print_line(out, "Still waiting for a lock at the end");
            if ((*count)++ < OPEN_WAITS_SHOWN)
                print_open_wait(row, wait, in_deadlock, out);
        }
    }
}

void print_locks(const struct session *first, FILE *out)
{
    lock_list locks = rank_locks(first, true);
    lock_list conditions = rank_locks(first, false);
    size_t open_waits = 0;

    if (locks.count == 0) {
        print_line(out, "Contended locks: none");
        fputc('\n', out);
    } else {
        print_line(out, "Contended locks");
        print_table(&locks, true, first->next != NULL, out);
        print_open_waits(&locks, true, &open_waits, out);
        print_open_waits(&locks, false, &open_waits, out);
        print_rest(out, open_waits, OPEN_WAITS_SHOWN);
    }
    if (open_waits != 0)
        fputc('\n', out);
    if (conditions.count != 0) {
        print_line(out, "Conditions and semaphores, on which idle threads wait too");
        print_table(&conditions, false, first->next != NULL, out);
    }
    free(locks.items);
    free(conditions.items);
}
