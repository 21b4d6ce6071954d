/* The report's part on locks, conditions and semaphores, over every process of a recording. */
#include "format/lock_holders.h"
#include "host/export/report/report.h"

#include <inttypes.h>
#include <stdlib.h>

#define LOCKS_SHOWN 10u
#define CONDITIONS_SHOWN 5u
#define OPEN_WAITS_SHOWN 10u

static const char *const kind_words[KYMO_LOCK_KINDS] = {"mutex", "rwlock", "condition",
                                                        "semaphore"};

static const struct lock *lock_of(const struct row *row)
{
    return &row->profile->locks.items[row->index];
}

static char *thread_text(const struct lock_user *user)
{
    if (user->thread == 0)
        return copy_text("an unknown thread");
    return format_text("%s (%" PRIu64 ")", user->name != NULL ? user->name : "thread",
                       user->thread);
}

/* The thread, and where it took the lock if that is known. */
static char *holder_text(const struct lock_user *holder, const char *joint)
{
    char *thread = thread_text(holder);
    char *text = holder->code != NULL
                     ? format_text("%s%s%s", thread, joint, brief_frame_text(holder->code).text)
                     : copy_text(thread);

    free(thread);
    return text;
}

/* Returns NULL if the lock has no waits. Waits with a known holder outrank longer ones without. */
static const struct lock_waits *worst_waits(const struct lock *lock)
{
    const struct lock_waits *worst = NULL;

    for (size_t i = 0; i < lock->waits.count; i++) {
        const struct lock_waits *waits = &lock->waits.items[i];
        int order =
            worst != NULL ? RISING(waits->holder.thread != 0, worst->holder.thread != 0) : 1;

        if (order > 0 || (order == 0 && waits->ns > worst->ns))
            worst = waits;
    }
    return worst;
}

static void add_row(struct table *table, const struct row *row)
{
    const struct lock *lock = lock_of(row);
    const struct lock_waits *worst = worst_waits(lock);

    table_add(table, lock->name);
    table_add_pid(table, row->profile);
    table_add(table, kind_words[lock->kind]);
    table_add(table, count_text(lock->sums.waits).text);
    table_add(table, duration_text(lock->sums.ns).text);
    table_add(table, duration_text(lock->sums.max_ns).text);
    table_add(table, worst != NULL && worst->waiter.code != NULL
                         ? brief_frame_text(worst->waiter.code).text
                         : "-");
    table_take(table, worst != NULL && worst->holder.thread != 0
                          ? holder_text(&worst->holder, " from ")
                          : copy_text(kymo_has_holder(lock->kind) ? "-" : ""));
}

static void print_table(const row_list *rows, bool have_holders, FILE *out)
{
    bool shows_pid = rows->items[0].profile->is_one_of_several;
    struct table table = {.alignments = shows_pid ? "lrlrrrll" : "llrrrll"};
    size_t shown = have_holders ? LOCKS_SHOWN : CONDITIONS_SHOWN;

    table_add(&table, have_holders ? "lock" : "name");
    if (shows_pid)
        table_add(&table, "pid");
    table_add_headings(&table, "kind|waits|waited|longest|mostly in");
    table_add(&table, have_holders ? "held by" : "");
    for (size_t i = 0; i < rows->count && i < shown; i++)
        add_row(&table, &rows->items[i]);
    table_print(&table, out);
    print_rest(out, rows->count, shown);
    fputc('\n', out);
}

static void print_open_wait(const struct lock *lock, const struct lock_waits *wait, FILE *out)
{
    char *thread = thread_text(&wait->waiter);
    char *holder = holder_text(&wait->holder, ", who took it in ");

    print_line(out, "  %s%s had waited %s for %s in %s", wait->is_deadlocked ? "Deadlock: " : "",
               thread, duration_text(wait->ns).text, lock->name,
               wait->waiter.code != NULL ? brief_frame_text(wait->waiter.code).text
                                         : "an unknown place");
    print_line(out, "    held by %s", holder);
    free(holder);
    free(thread);
}

/* Prints the open waits that are in a deadlock, or those that are not, and adds to `count`. */
static void print_open_waits(const row_list *rows, bool in_deadlock, size_t *count, FILE *out)
{
    for (size_t at = 0; at < rows->count; at++) {
        const struct lock *lock = lock_of(&rows->items[at]);

        for (size_t i = 0; i < lock->waits.count; i++) {
            const struct lock_waits *wait = &lock->waits.items[i];

            if (wait->waiter.thread == 0 || wait->is_deadlocked != in_deadlock)
                continue;
            if (*count == 0)
                print_line(out, "Still waiting for a lock at the end");
            if ((*count)++ < OPEN_WAITS_SHOWN)
                print_open_wait(lock, wait, out);
        }
    }
}

void print_locks(const struct profile *first, FILE *out)
{
    row_list locks = gather_rows(first, LOCK_ROWS);
    row_list conditions = gather_rows(first, CONDITION_ROWS);
    size_t open_waits = 0;

    if (locks.count == 0) {
        fputs("Contended locks: none\n\n", out);
    } else {
        print_line(out, "Contended locks");
        print_table(&locks, true, out);
        print_open_waits(&locks, true, &open_waits, out);
        print_open_waits(&locks, false, &open_waits, out);
        print_rest(out, open_waits, OPEN_WAITS_SHOWN);
    }
    if (open_waits != 0)
        fputc('\n', out);
    if (conditions.count != 0) {
        print_line(out, "Conditions and semaphores, on which idle threads wait too");
        print_table(&conditions, false, out);
    }
    free(locks.items);
    free(conditions.items);
}

static json_object *user_object(const struct lock_user *user)
{
    json_object *object = json_new();

    if (user->thread != 0) {
        json_set(object, "tid", json_number(user->thread));
        json_set(object, "thread", json_text(user->name));
    }
    json_set(object, "code", user->code != NULL ? json_text(frame_text(user->code).text) : NULL);
    return object;
}

static json_object *waits_list(const struct lock *lock, bool are_open)
{
    json_object *list = json_new_list();

    for (size_t i = 0; i < lock->waits.count; i++) {
        const struct lock_waits *waits = &lock->waits.items[i];

        if ((waits->waiter.thread != 0) != are_open)
            continue;

        json_object *object = user_object(&waits->waiter);

        if (!are_open)
            json_set(object, "waits", json_number(waits->count));
        json_set(object, "wait_ns", json_number(waits->ns));
        if (kymo_has_holder(lock->kind))
            json_set(object, "holder",
                     waits->holder.thread != 0 ? user_object(&waits->holder) : NULL);
        if (kymo_has_holder(lock->kind) && are_open)
            json_set(object, "deadlock", json_flag(waits->is_deadlocked));
        json_append(list, object);
    }
    return list;
}

json_object *lock_object(const struct profile *profile, size_t index)
{
    const struct lock *lock = &profile->locks.items[index];
    json_object *object = json_new();

    json_set(object, "name", json_text(lock->name));
    json_set(object, "address", lock->address != 0 ? json_hex(lock->address) : NULL);
    json_set(object, "kind", json_text(kind_words[lock->kind]));
    json_set(object, "waits", json_number(lock->sums.waits));
    json_set(object, "wait_ns", json_number(lock->sums.ns));
    json_set(object, "max_wait_ns", json_number(lock->sums.max_ns));
    json_set(object, "places", waits_list(lock, false));
    json_set(object, "still_waiting", waits_list(lock, true));
    return with_pid(profile, object);
}
