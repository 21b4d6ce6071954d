/* The groups of stalls of many recordings, which may be of different hosts and builds. */
#ifndef KYMO_HOST_MODEL_FLEET_H
#define KYMO_HOST_MODEL_FLEET_H

#include "host/model/rows.h"
#include "host/util/id_map.h"

struct fleet_recording {
    const char *source;
    /* These may be NULL. The error is why it could not be read. */
    char *host;
    char *program;
    char *error;
    uint64_t start_unix_ns;
    uint64_t watched_ns;
    uint64_t stalls;
    bool has_loop;
    bool is_damaged;
};

/* A group's part in one recording. */
struct sighting {
    size_t recording;
    uint64_t count;
    uint64_t total_ns;
};

struct fleet_group {
    /* It has no profile, and owns its task and its example. */
    struct merged_group sums;
    LIST(struct sighting) sightings;
};

/* It starts as zeros. */
struct fleet {
    LIST(struct fleet_recording) recordings;
    LIST(struct fleet_group) groups;
    struct id_map group_by_key;
    uint64_t threshold_ns;
    uint64_t watched_ns;
    uint64_t stalls;
};

/* Copies what it needs. `first` is NULL for a recording that could not be read. */
void fleet_add(struct fleet *fleet, const char *source, const struct profile *first,
               const char *error, bool is_damaged);

/* Puts the largest total first. Nothing may be added after this. */
void fleet_sort(struct fleet *fleet);
void fleet_free(struct fleet *fleet);

enum change_kind {
    CHANGE_NEW,
    CHANGE_WORSE,
    CHANGE_BETTER,
    CHANGE_GONE,
    CHANGE_NONE,
    CHANGE_KINDS
};

/* The stalls of one function, in the old fleet and in the new. */
struct change {
    enum change_kind kind;
    /* The sums are without the time that the machine took. A side with none has no example. */
    struct merged_group sides[2];
};

typedef LIST(struct change) change_list;

/* Both are sorted, and must outlast the list. It is by kind. The caller frees the items. */
change_list compare_fleets(const struct fleet fleets[2]);

/* The side that describes a change: the new one, unless it is gone. */
static inline const struct merged_group *described_side(const struct change *change)
{
    return &change->sides[change->sides[1].count != 0];
}

#endif
