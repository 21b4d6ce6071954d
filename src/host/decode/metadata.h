/* What the notes of a kymo stream say. Durations are ticks; moments are nanoseconds of uptime. */
#ifndef KYMO_HOST_DECODE_METADATA_H
#define KYMO_HOST_DECODE_METADATA_H

#include "format/note.h"
#include "host/decode/items.h"
#include "host/decode/noted_fibers.h"
#include "host/decode/noted_figures.h"
#include "host/decode/noted_launch.h"
#include "host/decode/noted_stalls.h"
#include "host/decode/noted_usage.h"
#include "host/util/id_map.h"

struct module {
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    /* When it was found to be unloaded, or UINT64_MAX. */
    uint64_t gone_ns;
    /* These two are known only where there is no build id. */
    uint64_t file_size;
    uint64_t file_time_ns;
    size_t build_id_size;
    uint8_t build_id[KYMO_BUILD_ID_MAX];
    /* The bytes of the path as they were. NULL for a number that no note has. */
    char *path;
};

/* Of a node or an executor. */
struct noted_name {
    /* After its set's name and a slash, unless it is in the default set. NULL if no note gave one.
     */
    char *text;
    uint32_t set;
};

typedef LIST(struct noted_name) name_list;

#define CRASH_WORDS_MAX 65536u

struct noted_crash {
    /* Zero if there was none. */
    uint32_t signal;
    int32_t code;
    uint32_t thread;
    uint32_t node;
    uint64_t fault_address;
    uint64_t ns;
    uint64_t pc;
    uint64_t stack_pointer;
    LIST(struct kymo_crash_word) words;
};

struct metadata {
    /* The stream note came. */
    bool has_identity;
    /* The stream was met while it ran, so counts from its start are not of these events. */
    bool was_joined;
    /* Zero for firmware. */
    uint64_t pid;
    char *process_name;
    uint64_t start_ns;
    /* By number. */
    name_list node_names;
    name_list executor_names;
    name_list set_names;
    char *event_names[KYMO_EVENT_COUNT];
    LIST(struct module) modules;
    bool has_unloads;

    /* The stream note promises an end note, and the end note came. */
    bool expects_totals;
    bool has_totals;
    uint64_t end_ns;
    enum kymo_ending ending;
    struct noted_launch launch;
    struct noted_figures figures;
    struct noted_fibers fibers;
    struct noted_stalls stalls;
    struct noted_usage usage;
    struct noted_crash crash;
    /* The threads that were still there at the save. */
    struct id_map live_threads;
    uint64_t shortfalls[KYMO_SHORTFALL_KINDS];
};

struct note_assembly {
    size_t size;
    size_t left;
    uint8_t bytes[KYMO_NOTE_MAX];
};

/* Takes the data of a NOTE item if `begins`, else of a NOTE_DATA item. False for a bad note. */
bool assemble_note(struct metadata *metadata, struct note_assembly *assembly,
                   struct item_format format, bool begins, uint64_t data);

void metadata_free(struct metadata *metadata);

/* The number of the module that held `address` at that time, or UINT32_MAX. */
uint32_t module_at(const struct metadata *metadata, uint64_t address, uint64_t ns);

/* Tells apart code that had the same address at different times. */
static inline uint64_t code_key(const struct metadata *metadata, uint64_t address, uint64_t ns)
{
    return metadata->has_unloads ? address ^ (uint64_t)module_at(metadata, address, ns) << 48
                                 : address;
}

#endif
