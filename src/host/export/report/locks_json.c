#include "host/export/report/lock_rows.h"
#include "host/export/report/locks.h"

#include <stdlib.h>

static json_object *party_object(const struct lock_row *row, const struct noted_party *party)
{
    json_object *object = json_new();

    if (party->thread != 0) {
        json_set(object, "tid", json_number(party->thread));
        json_set(object, "thread", json_text(party->name[0] != '\0' ? party->name : NULL));
    }
    json_set(object, "code", json_text(lock_code_text(row, party->code)));
    return object;
}

static json_object *waits_list(const struct lock_row *row, bool are_open)
{
    json_object *list = json_new_list();

    for (size_t i = 0; i < row->lock->waits.count; i++) {
        const struct noted_waits *waits = &row->lock->waits.items[i];

        if (is_open_wait(waits) != are_open)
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

json_object *lock_rows(const struct session *first, bool have_holders)
{
    lock_list rows = rank_locks(first, have_holders);
    json_object *list = json_new_list();

    for (size_t i = 0; i < rows.count; i++) {
        const struct lock_row *row = &rows.items[i];
        json_object *object = json_new();
        char *name = lock_name(row);

        json_set(object, "name", json_text(name));
        json_set(object, "address", row->lock->address != 0 ? json_hex(row->lock->address) : NULL);
        json_set(object, "kind", json_text(lock_kind_words[row->lock->kind]));
        json_set(object, "waits", json_number(row->lock->sums.waits));
        json_set(object, "wait_ns", json_number(row->lock->sums.ns));
        json_set(object, "max_wait_ns", json_number(row->lock->sums.max_ns));
        json_set(object, "places", waits_list(row, false));
        json_set(object, "still_waiting", waits_list(row, true));
        json_set(object, "pid", json_number(row->session->recording->metadata.pid));
        json_append(list, object);
        free(name);
    }
    free(rows.items);
    return list;
}
