/* What the notes of a kymo stream say. Durations are ticks; moments are nanoseconds of uptime. */
#ifndef KYMO_HOST_NOTES_H
#define KYMO_HOST_NOTES_H

#include "format/note.h"
#include "host/base/id_map.h"
#include "host/decode/items.h"

#define NOTED_NODES_MAX 65536u
#define NOTED_EXECUTORS_MAX 4096u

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

struct node_totals {
    uint32_t executor;
    uint32_t node;
    uint64_t runs;
    uint64_t run_ticks;
    uint64_t max_run_ticks;
    uint64_t max_run_end_ns;
};

struct executor_totals {
    uint32_t executor;
    uint64_t idle_ticks;
    uint64_t run_ticks;
    uint64_t interrupt_ticks;
    uint64_t overhead_ticks;
    uint64_t runs;
    uint64_t passes;
    uint64_t stalls;
    /* The stretch that was open, and what had been taken out of it. */
    uint64_t phase;
    uint32_t node;
    uint64_t task;
    uint64_t open_ticks;
    uint64_t preempted_ticks;
};

struct long_run {
    uint32_t executor;
    uint32_t node;
    uint64_t task;
    uint64_t run_ticks;
    uint64_t preempted_ticks;
    uint64_t end_ns;
};

struct notes {
    /* Zero for firmware. */
    uint64_t pid;
    char *process_name;
    uint64_t start_ns;
    /* By number, with NULL where no note gave one. */
    LIST(char *) node_names;
    LIST(char *) executor_names;
    char *event_names[KYMO_EVENT_COUNT];
    LIST(struct module) modules;
    bool has_unloads;

    /* The stream note promises an end note, and the end note came. */
    bool expects_totals;
    bool has_totals;
    uint64_t end_ns;
    /* Every run at least this long is among the long runs. */
    uint64_t long_run_floor;
    LIST(struct node_totals) node_totals;
    LIST(struct executor_totals) executor_totals;
    LIST(struct long_run) long_runs;
    /* By executor, the latest that a fetch found open; `end_ns` is when, and 0 if it never did. */
    LIST(struct long_run) open_runs;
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
bool assemble_note(struct notes *notes, struct note_assembly *assembly, struct item_format format,
                   bool begins, uint64_t data);

void notes_free(struct notes *notes);

/* The number of the module that held `address` at that time, or UINT32_MAX. */
uint32_t module_at(const struct notes *notes, uint64_t address, uint64_t ns);

/* Tells apart code that had the same address at different times. */
static inline uint64_t code_key(const struct notes *notes, uint64_t address, uint64_t ns)
{
    return notes->has_unloads ? address ^ (uint64_t)module_at(notes, address, ns) << 48 : address;
}

#endif
