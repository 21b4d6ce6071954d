#include "host/profile/owners.h"

#include <inttypes.h>
#include <stdlib.h>

/*
 * A dump's header names the last owner of each id, and a server's names the one at connection. A
 * stream that does not end in a fatal error, and never creates the listed name, is a server's.
 */
static bool lists_first_owner(const struct recording *recording,
                              const struct thread_listing *listing)
{
    return !recording->has_fatal_event && !listing->listed_owner_was_created;
}

static bool is_blank(const char *name)
{
    return name[strspn(name, " ")] == '\0';
}

/* The header's name if it is this owner's, else NULL. */
static const char *listed_name(const struct owners *owners, uint32_t task)
{
    const struct thread_listing *listing =
        find_listing(owners->recording, owners->profile->tasks.items[task].id);

    if (listing == NULL || listing->name == NULL || is_blank(listing->name))
        return NULL;
    if (listing->creates != 0 && lists_first_owner(owners->recording, listing))
        return owners->list.items[task].is_first ? listing->name : NULL;

    const struct owner *owner = &owners->list.items[task];
    /* One that runs before its create is seen will take that create, unless it ends first. */
    bool awaits_create = !owner->was_created && (!listing->ever_ends || !owner->is_first);

    return owner->creates + (awaits_create && owner->creates < listing->creates) == listing->creates
               ? listing->name
               : NULL;
}

static void give_default_name(struct owners *owners, uint32_t index)
{
    struct task *task = &owners->profile->tasks.items[index];
    const char *listed = listed_name(owners, index);
    char *id = format_text("0x%08" PRIx64, task->id);

    name_task(task, listed != NULL ? listed : task->is_idle ? "IDLE" : id);
    free(id);
}

static uint32_t add_task(struct owners *owners, uint64_t id)
{
    struct task *task = LIST_ADD(owners->profile->tasks);

    task->id = id;
    task->is_idle = is_idle_thread(id);
    LIST_EXTEND(owners->list, owners->profile->tasks.count);
    return (uint32_t)owners->list.count - 1;
}

static uint32_t add_owner(struct owners *owners, uint64_t id)
{
    uint32_t earlier = id_map_get(&owners->task_by_id, id);

    if (owners->list.count >= THREADS_MAX) {
        if (owners->other == NO_INDEX) {
            owners->other = add_task(owners, 0);
            name_task(&owners->profile->tasks.items[owners->other], "(other)");
        }
        if (earlier != NO_INDEX)
            id_map_put(&owners->task_by_id, id, owners->other);
        return owners->other;
    }

    uint32_t task = add_task(owners, id);

    if (earlier != NO_INDEX)
        owners->list.items[task].creates = owners->list.items[earlier].creates;
    owners->list.items[task].is_first = earlier == NO_INDEX;
    id_map_put(&owners->task_by_id, id, task);
    give_default_name(owners, task);
    return task;
}

void owners_init(struct owners *owners, const struct recording *recording, struct profile *profile)
{
    *owners = (struct owners){.recording = recording, .profile = profile, .other = NO_INDEX};
    owners->namings = allocate(recording->processor_count, sizeof *owners->namings);
    for (size_t i = 0; i < recording->listed_ids.count; i++)
        add_owner(owners, recording->listed_ids.items[i]);
}

void owners_free(struct owners *owners)
{
    for (size_t i = 0; i < owners->list.count; i++)
        free(owners->list.items[i].stack.calls.items);
    free(owners->list.items);
    free(owners->namings);
    id_map_free(&owners->task_by_id);
}

uint32_t find_new_owner(struct owners *owners, uint64_t id)
{
    uint32_t task = id_map_get(&owners->task_by_id, id);
    const struct thread_listing *listing = find_listing(owners->recording, id);

    /* Processors' times disagree a little, so the next owner may run before its create is seen. */
    if (task == NO_INDEX ||
        (listing != NULL && owners->list.items[task].creates < listing->creates))
        return add_owner(owners, id);
    return task;
}

static uint32_t owner_created(struct owners *owners, uint64_t id)
{
    uint32_t task = id_map_get(&owners->task_by_id, id);

    if (task == NO_INDEX || owners->list.items[task].was_created ||
        owners->list.items[task].has_ended)
        task = add_owner(owners, id);
    if (task == owners->other)
        return task;
    owners->list.items[task].was_created = true;
    owners->list.items[task].creates++;
    give_default_name(owners, task);
    return task;
}

static void owner_ended(struct owners *owners, uint64_t id, bool is_deleted)
{
    uint32_t task = id_map_get(&owners->task_by_id, id);

    if (task == NO_INDEX)
        task = add_owner(owners, id);
    if (task != owners->other) {
        owners->list.items[task].has_ended = true;
        owners->list.items[task].was_deleted |= is_deleted;
    }
}

static void owner_named(struct owners *owners, uint32_t index, const char *name, bool is_rename)
{
    struct task *task = &owners->profile->tasks.items[index];

    if (index == owners->other || is_blank(name))
        return;

    const char *latest = is_rename ? NULL : listed_name(owners, index);

    name_task(task, name);
    if (latest != NULL) {
        free(task->name);
        task->name = format_text("%s", latest);
        trim_trailing_blanks(task->name);
    }
}

void owners_track(struct owners *owners, const struct event *event)
{
    const struct recording *recording = owners->recording;
    struct naming *naming = &owners->namings[event->processor];

    if (event->role == ROLE_THREAD_CREATE) {
        *naming = (struct naming){true, false, owner_created(owners, event->data), event->ns, {0}};
    } else if (event->role == ROLE_THREAD_ID) {
        *naming = (struct naming){true, true, owner_of(owners, event->data), event->ns, {0}};
    } else if (event->role == ROLE_THREAD_END) {
        owner_ended(owners, event->data,
                    recording->dialect.in_version_10[event->number] == KYMO_EVENT_THREAD_DELETE);
    } else if (event->role == ROLE_THREAD_NAME && naming->is_open && naming->ns == event->ns) {
        /* A name's items have no time of their own, so they share that of what they follow. */
        item_string_add(&naming->name, recording->format, event->data);

        char *name = text_from_bytes(naming->name.bytes, naming->name.size);

        owner_named(owners, naming->task, name, naming->is_rename);
        free(name);
    }
}
