/* Which thread an RTEMS id stands for at each moment, and what that thread is called. */
#ifndef KYMO_HOST_PROFILE_OWNERS_H
#define KYMO_HOST_PROFILE_OWNERS_H

#include "host/profile/calls.h"

/* Kept beside each task in the profile, at the same position. */
struct owner {
    /* No earlier owner of its id was seen. */
    bool is_first;
    bool was_created;
    bool has_ended;
    bool was_deleted;
    /* The creates of this id so far, this owner's included. */
    uint64_t creates;
    uint64_t left_ns;
    struct call_stack stack;
};

/* The name that is arriving on a processor, after a create or a THREAD_ID among the events. */
struct naming {
    bool is_open;
    bool is_rename;
    uint32_t task;
    uint64_t ns;
    struct item_string name;
};

struct owners {
    const struct recording *recording;
    struct profile *profile;
    struct id_map task_by_id;
    LIST(struct owner) list;
    struct naming *namings;
    /* The task that stands for all threads past the limit, or NO_INDEX. */
    uint32_t other;
};

/* Gives each thread in the header its task. */
void owners_init(struct owners *owners, const struct recording *recording, struct profile *profile);
void owners_free(struct owners *owners);

uint32_t find_new_owner(struct owners *owners, uint64_t id);

/* The task that has this id now. */
static inline uint32_t owner_of(struct owners *owners, uint64_t id)
{
    uint32_t task = id_map_get(&owners->task_by_id, id);

    return task != NO_INDEX && !owners->list.items[task].was_deleted ? task
                                                                     : find_new_owner(owners, id);
}

/* Takes in any event. It acts on those that create, name and end threads. */
void owners_track(struct owners *owners, const struct event *event);

#endif
