#include "host/export/report/locks.h"

#include "format/lock_holders.h"
#include "host/export/table.h"

#include <inttypes.h>
#include <stdlib.h>

#define LOCKS_SHOWN 10u
#define CONDITIONS_SHOWN 5u
#define OPEN_WAITS_SHOWN 10u

static const char *const kind_words[KYMO_LOCK_KINDS] = {"mutex", "rwlock", "condition",
                                                        "semaphore"};

struct lock_row {
    const struct subject *subject;
    const struct noted_lock *lock;
    size_t order;
};

typedef LIST(struct lock_row) lock_list;

static int longest_first(const void *left, const void *right)
{
    const struct lock_row *a = left;
    const struct lock_row *b = right;

    return a->lock->sums.ns != b->lock->sums.ns ? RISING(b->lock->sums.ns, a->lock->sums.ns)
                                                : RISING(a->order, b->order);
}

static lock_list rank_locks(const struct subject *first, bool have_holders)
{
    lock_list rows = {0};
    size_t order = 0;

    for (const struct subject *subject = first; subject != NULL; subject = subject->next) {
        const struct noted_usage *usage = &subject->recording->notes.usage;

        for (size_t i = 0; i < usage->locks.count; i++) {
            if (kymo_has_holder(usage->locks.items[i].kind) == have_holders)
                *LIST_ADD(rows) = (struct lock_row){subject, &usage->locks.items[i], order++};
        }
    }
    sort_items(rows.items, rows.count, sizeof *rows.items, longest_first);
    return rows;
}

static bool is_open(const struct noted_waits *waits)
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

/* Whether going from each waiter to its holder leads back to this one, in at most 64 steps. */
static bool is_deadlocked(const struct lock_row *row, const struct noted_waits *wait)
{
    uint64_t thread = wait->holder.thread;

    for (unsigned steps = 0; steps < 64 && thread != 0 && thread != wait->waiter.thread; steps++)
        thread = blocker_of(&row->subject->recording->notes.usage, thread);
    return thread == wait->waiter.thread;
}

/* An address is taken to be of the module that had it last, or of the first if all are gone. */
static uint64_t moment_of(const struct lock_row *row, uint64_t address)
{
    const struct notes *notes = &row->subject->recording->notes;

    return module_at(notes, address, UINT64_MAX - 1) != NO_INDEX ? UINT64_MAX - 1 : 0;
}

/* NULL if it is not known. The text holds until the next call. */
static const char *code_text(const struct lock_row *row, uint64_t code)
{
    return code != 0 ? symbols_describe(row->subject->symbols, code, moment_of(row, code), false)
                     : NULL;
}

/* The caller frees these two. */
static char *lock_name(const struct lock_row *row)
{
    if (row->lock->address == 0)
        return format_text("(other)");
    return symbols_describe_data(row->subject->symbols, row->lock->address, UINT64_MAX - 1);
}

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
               holder->code != 0 ? code_text(row, holder->code) : "");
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
    char *pid = format_text("%" PRIu64, row->subject->recording->notes.pid);
    char *holder = NULL;

    if (worst != NULL && worst->holder.thread != 0) {
        char *thread = thread_text(&worst->holder);

        holder = format_text("%s%s%s", thread, worst->holder.code != 0 ? " from " : "",
                             worst->holder.code != 0 ? code_text(row, worst->holder.code) : "");
        free(thread);
    }
    table_add(table, name);
    table_add(table, shows_pid ? pid : "");
    table_add(table, kind_words[lock->kind]);
    table_add(table, count_text(lock->sums.waits).text);
    table_add(table, duration_text(lock->sums.ns).text);
    table_add(table, duration_text(lock->sums.max_ns).text);
    table_add(table,
              worst != NULL && worst->waiter.code != 0 ? code_text(row, worst->waiter.code) : "-");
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
               wait->waiter.code != 0 ? code_text(row, wait->waiter.code) : "an unknown place");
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

            if (!is_open(wait) || is_deadlocked(row, wait) != in_deadlock)
                continue;
            if (*count == 0)
                print_line(out, "Still waiting for a lock at the end");
            if ((*count)++ < OPEN_WAITS_SHOWN)
                print_open_wait(row, wait, in_deadlock, out);
        }
    }
}

void print_locks(const struct subject *first, FILE *out)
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

static json_object *party_object(const struct lock_row *row, const struct noted_party *party)
{
    json_object *object = json_new();

    if (party->thread != 0) {
        json_set(object, "tid", json_number(party->thread));
        json_set(object, "thread", json_text(party->name[0] != '\0' ? party->name : NULL));
    }
    json_set(object, "code", json_text(code_text(row, party->code)));
    return object;
}

static json_object *waits_list(const struct lock_row *row, bool are_open)
{
    json_object *list = json_new_list();

    for (size_t i = 0; i < row->lock->waits.count; i++) {
        const struct noted_waits *waits = &row->lock->waits.items[i];

        if (is_open(waits) != are_open)
            continue;

        json_object *object = party_object(row, &waits->waiter);

        if (!are_open)
            json_set(object, "waits", json_number(waits->count));
        json_set(object, "wait_ns", json_number(waits->ns));
        if (kymo_has_holder(row->lock->kind))
            json_set(object, "holder",
                     waits->holder.thread != 0 ? party_object(row, &waits->holder) : NULL);
        if (kymo_has_holder(row->lock->kind) && are_open)
            json_set(object, "deadlock", json_flag(is_deadlocked(row, waits)));
        json_append(list, object);
    }
    return list;
}

json_object *lock_rows(const struct subject *first, bool have_holders)
{
    lock_list rows = rank_locks(first, have_holders);
    json_object *list = json_new_list();

    for (size_t i = 0; i < rows.count; i++) {
        const struct lock_row *row = &rows.items[i];
        json_object *object = json_new();
        char *name = lock_name(row);

        json_set(object, "name", json_text(name));
        json_set(object, "address", row->lock->address != 0 ? json_hex(row->lock->address) : NULL);
        json_set(object, "kind", json_text(kind_words[row->lock->kind]));
        json_set(object, "waits", json_number(row->lock->sums.waits));
        json_set(object, "wait_ns", json_number(row->lock->sums.ns));
        json_set(object, "max_wait_ns", json_number(row->lock->sums.max_ns));
        json_set(object, "places", waits_list(row, false));
        json_set(object, "still_waiting", waits_list(row, true));
        json_set(object, "pid", json_number(row->subject->recording->notes.pid));
        json_append(list, object);
        free(name);
    }
    free(rows.items);
    return list;
}
