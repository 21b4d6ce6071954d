/* A stream after its first pass: all that is not an event, and where the events are. */
#ifndef KYMO_HOST_RECORDING_H
#define KYMO_HOST_RECORDING_H

#include "host/decode/dialect.h"
#include "host/decode/extents.h"
#include "host/decode/metadata.h"
#include "host/util/id_map.h"

#define PROCESSORS_MAX 1024u
#define THREADS_MAX 100000u

struct processor_index {
    struct extent_list extents;
    uint64_t items;
    uint64_t lost;
    bool begins_with_gap;
    bool has_uptime;
};

/* What the whole stream says of a thread id, for working out whose name is whose. */
struct thread_listing {
    /* From the header; NULL if it is not listed there. */
    char *name;
    uint64_t creates;
    bool ever_ends;
    /* One of the creates has the listed name, or none. */
    bool listed_owner_was_created;
};

/* How far the events of a stream that is still arriving have been handed on. */
struct progress {
    /* No event before this is expected any more. */
    uint64_t known_ns;
    /* That, and the time since for which the target has had nothing to say. */
    uint64_t quiet_ns;
    /* By processor: its latest event, or `known_ns` if that is earlier or it has fallen silent. */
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
    /* For a capture that was stopped: its size up to the last whole item or block, and whether that
     * is inside a version 9 chunk. For a part, the size of the whole file. */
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

/* For a part. It adds to `spill`, which all parts share, and which the caller closes. */
struct recording *recording_open_with(struct source *source, struct extent_spill *spill,
                                      struct diagnostics *diagnostics);

void recording_close(struct recording *recording);

/* Of kymo without an operating system: it has cores for threads, and no process. */
bool is_firmware(const struct recording *recording);

/* NULL if the stream says nothing of this id. */
const struct thread_listing *find_listing(const struct recording *recording, uint64_t id);

/* Adds the listing if need be. NULL past THREADS_MAX. */
struct thread_listing *open_listing(struct recording *recording, uint64_t id);

/* The name that the program gave the event, or else its standard one. */
const char *event_name(const struct recording *recording, unsigned number);

uint64_t ticks_to_ns(const struct recording *recording, uint64_t ticks);

#endif
