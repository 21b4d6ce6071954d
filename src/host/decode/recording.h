/* A stream after its first pass: everything that is not an event, and an index of the events. */
#ifndef KYMO_HOST_DECODE_RECORDING_H
#define KYMO_HOST_DECODE_RECORDING_H

#include "host/decode/items.h"
#include "host/decode/metadata.h"
#include "host/model/event.h"
#include "host/util/id_map.h"
#include "host/util/time_range.h"

#define PROCESSORS_MAX 1024u
#define THREADS_MAX 100000u

typedef char event_label[40];

/* What a stream's event numbers mean. Each table is indexed by the number in the stream. */
struct dialect {
    struct event_kind kinds[KYMO_EVENT_COUNT];
    /* The same event's number in version 10, or EVENT_IMPLIED if it has none. */
    uint16_t in_version_10[KYMO_EVENT_COUNT];
    /* Shared by all streams of a kind. */
    event_label *names;
};

void dialect_init(struct dialect *dialect, unsigned version, bool is_kymo);

static inline struct event_kind kind_of(const struct dialect *dialect, uint32_t word)
{
    return dialect->kinds[kymo_word_event(word)];
}

struct processor_index {
    struct extent_list extents;
    uint64_t items;
    uint64_t lost;
    bool begins_with_gap;
    bool has_uptime;
};

/* What the whole stream says about a thread id. RTEMS reuses ids, so a name may be any owner's. */
struct thread_listing {
    /* From the header; NULL if it is not listed there. */
    char *name;
    uint64_t creates;
    bool ever_ends;
    /* One of the THREAD_CREATE events has the listed name, or no name. */
    bool listed_owner_was_created;
};

/* How far the events of a live stream have been delivered. */
struct progress {
    /* No event before this is expected any more. */
    uint64_t known_ns;
    /* `known_ns`, plus the time for which the target has been idle since. */
    uint64_t quiet_ns;
    /* For each processor: its latest event, or `known_ns` if that is earlier or it is silent. */
    uint64_t *processor_ns;
};

struct recording {
    struct source source;
    struct item_format format;
    struct dialect dialect;
    unsigned version;
    /* kymo wrote it, so it has notes and kymo's own events. */
    bool is_kymo;
    /* It is read as it arrives, so any totals at its end come too late to be used. */
    bool is_live;
    uint32_t frequency;
    uint64_t ring_items;
    /* NULL if the header has none. */
    char *architecture;
    char *platform;
    /* The header from PER_CPU_COUNT on, without the threads. */
    LIST(struct item) header_items;

    uint32_t processor_count;
    struct processor_index *processors;
    struct extent_spill spill;
    uint64_t events;
    uint64_t lost;
    bool has_fatal_event;
    /*
     * For a capture that was stopped: its size up to the last whole item or block, and whether that
     * is inside a version 9 chunk. For one process of several, the size of the whole file.
     */
    uint64_t whole_size;
    bool stopped_in_chunk;

    struct id_map listing_by_id;
    LIST(struct thread_listing) listings;
    /* The ids in the header, in its order. */
    LIST(uint64_t) listed_ids;

    struct metadata metadata;
};

/* Takes over `source`. NULL, with an error, if the stream has nothing to show. */
struct recording *recording_open(struct source *source, struct diagnostics *diagnostics);
void recording_close(struct recording *recording);

/* True if kymo recorded it with no operating system, so it has cores for threads, and no pid. */
bool is_firmware(const struct recording *recording);

/* NULL if the stream says nothing of this id. */
const struct thread_listing *find_listing(const struct recording *recording, uint64_t id);

/* The name that the program gave the event, or else its standard one. */
const char *event_name(const struct recording *recording, unsigned number);

uint64_t ticks_to_ns(const struct recording *recording, uint64_t ticks);

/* A recording for each process that a source holds. */
struct recording_set {
    /* In order of start. There is at least one. */
    LIST(struct recording *) list;
    /* The source holds several processes, whose recordings borrow the fields below. */
    bool is_joined;
    struct source source;
    part_list parts;
    struct extent_spill spill;
};

/* Takes over `source`. NULL, with an error, if it has nothing to show. */
struct recording_set *recording_set_open(struct source *source, struct diagnostics *diagnostics);
void recording_set_close(struct recording_set *set);

/* The uptime of a moment in the tables of tasks. None is before the recording's start. */
static inline uint64_t moment_ns(const struct recording *recording, uint64_t counter)
{
    const struct metadata *metadata = &recording->metadata;
    uint64_t ago_ns = ticks_to_ns(recording, earlier_by(metadata->kernel.first_row.now, counter));

    return later_of(later_of(metadata->process.start_ns, 1),
                    earlier_by(metadata->process.end_ns, ago_ns));
}

#endif
