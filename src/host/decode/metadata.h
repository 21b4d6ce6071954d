/* What the notes of a kymo stream say. Durations are ticks, and moments are nanoseconds of uptime.
 */
#ifndef KYMO_HOST_DECODE_METADATA_H
#define KYMO_HOST_DECODE_METADATA_H

#include "format/task_tables.h"
#include "host/model/process.h"
#include "host/model/stall.h"
#include "host/region/item_format.h"
#include "host/region/note_list.h"
#include "host/util/id_map.h"

/* An executable or library, and where the process had it. */
struct loaded_module {
    uint64_t start;
    uint64_t end;
    uint64_t bias;
    /* When it was found to be unloaded, or UINT64_MAX. */
    uint64_t gone_ns;
    /* These two are known only where there is no build id. */
    uint64_t file_size;
    uint64_t file_time_ns;
    /* In hex, and empty if it has none. */
    char build_id[2 * KYMO_BUILD_ID_MAX + 1];
    /* The bytes of the path as they were. NULL for a number that no note has. */
    char *path;
};

/* The name of a node or an executor. */
struct scoped_name {
    /* It begins with its set's name and a slash, unless that is the default set. It may be NULL. */
    char *text;
    uint32_t set;
};

typedef LIST(struct scoped_name) name_list;

/* A long run, pass or wake delay from one of the recorder's tables. */
struct holdup {
    uint32_t executor;
    /* Not for a pass. */
    uint32_t node;
    union {
        uint64_t task;
        uint64_t runs_in_pass;
        uint64_t waker;
    };
    uint64_t ticks;
    uint64_t preempted_ticks;
    uint64_t end_ns;
    /* Only for a pass. */
    bool is_open;
    struct kymo_filler fillers[KYMO_FILLERS];
};

struct holdup_table {
    /* After settle_figures they are by rising length and then by end, and no two are the same. */
    LIST(struct holdup) list;
    /* Every one that is at least this long is in the list. */
    uint64_t floor_ticks;
    /* For passes and wake delays: how many of those that ended were over the default threshold. */
    uint64_t default_count;
};

/* The figures that the recorder keeps outside the rings. */
struct recorded_figures {
    LIST(struct kymo_node_totals_note) nodes;
    LIST(struct kymo_executor_totals_note) executors;
    /* By node, with NULL where there are none. */
    LIST(struct kymo_node_histograms *) histograms;
    /* By kymo_holdup_kind. Recent stalls are among the runs. */
    struct holdup_table holdups[KYMO_RECENT_STALLS];
    /* By executor: the latest run that a fetch found open. Its `end_ns` is when, or 0 for none. */
    LIST(struct holdup) open_runs;
    /* By executor, as of the latest fetch. */
    LIST(struct kymo_passes_note) passes;
};

/* After the last note. */
void settle_figures(struct recorded_figures *figures);

/* The order of a settled list of holdups. */
int by_length_and_end(const void *left, const void *right);

/* The waits for a lock at one place behind one holder, or one wait that is still going on. */
struct recorded_waits {
    /* The position of its lock in the list of locks. */
    size_t lock;
    /* Its texts do not outlast the reading, so the names are kept apart. */
    struct kymo_lock_waits_note note;
    char *waiter_name;
    char *holder_name;
};

/* The names of objects, or of interrupts. */
struct labels {
    struct id_map by_number;
    LIST(char *) texts;
};

/* NULL if it has none. */
const char *label_of(const struct labels *labels, uint64_t number);

/* What a preemptive kernel's hooks have kept. The rows are as in format/task_tables.h. */
struct kernel_tables {
    struct labels object_names;
    struct labels interrupt_names;
    /* By node, in nanoseconds. Zero is none. */
    LIST(uint64_t) deadlines;
    struct {
        struct kymo_task_summary summary;
        /* The counter when the tables were copied. */
        uint64_t now;
    } first_row;
    LIST(struct kymo_task_history) histories;
    LIST(struct kymo_usage) interrupts;
    LIST(uint64_t) wakes;
    LIST(struct kymo_task_entry) entries;
    LIST(struct kymo_held_lock) locks;
};

void kernel_tables_free(struct kernel_tables *kernel);

/* It starts as zeros. */
struct metadata {
    struct process process;
    /* The stream note came. */
    bool has_identity;
    /* The stream note promises totals at the end. */
    bool expects_totals;
    /* The stream was joined while it ran, so counts from its start are not of these events. */
    bool was_joined;
    bool is_lean;

    /* These are by number. */
    name_list node_names;
    name_list executor_names;
    name_list set_names;
    char *event_names[KYMO_EVENT_COUNT];
    LIST(struct loaded_module) modules;
    bool has_unloads;
    /* The threads that were still there at the save. */
    struct id_map live_threads;

    struct recorded_figures figures;
    struct kernel_tables kernel;
    /* Its signal is zero if there was no crash. */
    struct kymo_crash_note crash;
    LIST(struct kymo_crash_word) crash_words;
    /* Warnings from kymo run. */
    LIST(char *) remarks;
    LIST(struct kymo_lock_note) locks;
    LIST(struct recorded_waits) lock_waits;

    struct stall_table sampled;
    /* By number, with NULL where damage took the note. */
    frame_list frames;
    LIST(const struct stack *) stacks;
    /* The stall or group that came last, to which samples are added. It may be NULL. */
    struct stall *latest_stall;
};

/* Takes one whole note. False if it is damaged. */
bool take_note(struct metadata *metadata, const uint8_t *bytes, size_t size);

struct note_assembly {
    size_t size;
    size_t left;
    uint8_t bytes[KYMO_NOTE_MAX];
};

/* Takes the data of a NOTE item if `begins`, else of a NOTE_DATA item. False for a bad note. */
bool assemble_note(struct metadata *metadata, struct note_assembly *assembly,
                   struct item_format format, bool begins, uint64_t data);

void metadata_free(struct metadata *metadata);

/* Adds the notes from which take_note makes the tables again, as one. No stall may be in two. */
void write_stall_tables(const struct stall_table *tables, size_t count, struct note_list *notes);

/* The number of the module that held `address` at that time, or NO_INDEX. */
uint32_t module_at(const struct metadata *metadata, uint64_t address, uint64_t ns);

/* Tells apart code that had the same address at different times. */
static inline uint64_t code_key(const struct metadata *metadata, uint64_t address, uint64_t ns)
{
    return metadata->has_unloads ? address ^ (uint64_t)module_at(metadata, address, ns) << 48
                                 : address;
}

/* take_note calls one of these for each row of the table. Each is false if the note is damaged. */
#define NOTE(number, KIND, name, fields)                                                           \
    bool take_##name##_note(struct metadata *metadata, const struct kymo_##name##_note *note);
#define ALIAS(number, KIND, name)
#include "format/notes.def"

#endif
