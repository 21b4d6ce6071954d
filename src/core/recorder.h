/* The recorder: a region, and what the writer knows about it. A port starts and stops it. */
#ifndef KYMO_CORE_RECORDER_H
#define KYMO_CORE_RECORDER_H

#include "core/histogram.h"
#include "core/port.h"
#include "core/runtime.h"
#include "format/hints.h"
#include "format/region_read.h"

/*
 * Keeps a rare branch of a fast path out of line. Firmware has no room for that fast path, so there
 * the function has one caller and is inline.
 */
#if KYMO_ON_FIRMWARE
#define KYMO_OUT_OF_LINE KYMO_HOT
#else
#define KYMO_OUT_OF_LINE static __attribute__((noinline))
#endif

#define KYMO_TICK_SCALE_BITS 24u

/*
 * A millisecond in ticks. It is rounded down, so that every longer run is kept, but never to zero.
 */
#define KYMO_LONG_TICKS(frequency)                                                                 \
    ((frequency) >= 1000 << KYMO_FLOOR_SHIFT                                                       \
         ? (uint64_t)(frequency) / 1000 >> KYMO_FLOOR_SHIFT << KYMO_FLOOR_SHIFT                    \
         : 1u << KYMO_FLOOR_SHIFT)
#define KYMO_STALL_TICKS(frequency) ((uint64_t)(frequency)*KYMO_DEFAULT_STALL_MS / 1000)
#define KYMO_TICK_UNITS(frequency)                                                                 \
    ((UINT64_C(1000000000) / KYMO_BUCKET_UNIT_NS << KYMO_TICK_SCALE_BITS) / (frequency))

struct kymo_capacity {
    struct kymo_region_shape region;
    uint32_t nodes;
    /* A power of two. */
    uint32_t task_slots;
};

/* The index of node names. Chains hold node numbers, and end at 0. */
struct kymo_node_entry {
    uint32_t name_offset;
    uint32_t set;
    uint32_t hash;
    uint32_t next;
    /* The first node whose hash leads to this entry. */
    uint32_t chain;
};

/*
 * Counts of the names that have been opened. The region has copies, but a forked child cannot trust
 * those, since its parent goes on changing them.
 */
struct kymo_registered {
    uint32_t catalog_size;
    uint32_t nodes;
    uint32_t executors;
    uint32_t sets;
    /* The index of the executor "(other)" plus one, or zero if it is not open. */
    uint32_t shared_executor;
    /* How many of the executors are kymo's own. */
    uint32_t own_executors;
    uint32_t shortfalls[KYMO_SHORTFALL_KINDS];
};

#ifndef KYMO_PORT_OWN_EXECUTORS
#define KYMO_PORT_OWN_EXECUTORS 0
#endif

/* Counts the executor entries that are still reserved, for "(other)" and for kymo's own. */
static inline uint32_t kymo_reserved_executors(const struct kymo_registered *registered)
{
    if (KYMO_ON_FIRMWARE)
        return 0;
    return KYMO_PORT_OWN_EXECUTORS - registered->own_executors + (registered->shared_executor == 0);
}

struct kymo_recorder {
    /* An event this many ticks after its ring's anchor needs a new one. Less than a wrap. */
    uint64_t anchor_interval;
    uint32_t ring_mask;
    /* Items between marks, so that the start of a wrapped ring is soon attributed. */
    uint32_t mark_interval;

    /* No reader needs these tables, so they are not in the region, and a fork copies them. */
    struct kymo_task_slot *tasks;
    struct kymo_node_entry *nodes;
    /* For each executor and each node, the number of its cell, which the cell's tag confirms. */
    uint16_t *cell_index;
    uint32_t task_mask;
    uint32_t node_capacity;

    /* Runs, passes and wake delays under this length never enter the tables of the longest. */
    uint64_t long_ticks;
    uint64_t stall_ticks;
    /*
     * The length of a tick in uptime and in histogram units, shifted left by KYMO_TICK_SCALE_BITS.
     */
    uint64_t tick_uptime;
    uint64_t tick_units;
    uint32_t frequency;
    /* A number that is new at each start. */
    uint32_t generation;
    /* Set once a newer recorder has begun to copy this one's adoptions. */
    uint32_t superseded;
    uint32_t cells_used;
    /* The executors below this may take the fast path. None does under a preemptive kernel. */
    uint32_t fast_executors;
    struct kymo_registered registered;
    struct kymo_region_view view;
    /* The histogram bucket of each short length. A lookup is quicker than the multiplication. */
    uint8_t first_buckets[4 * sizeof(uintptr_t) * sizeof(uintptr_t)];
    struct kymo_port_state port;
};

/* These reach the fields that never change, and the view. On firmware both are constants. */
#if KYMO_ON_FIRMWARE
#define kymo_fixed(recorder) ((void)(recorder), &kymo_fixed_recorder)
#define kymo_view(recorder) kymo_known(recorder)
#else
#define kymo_fixed(recorder) (recorder)
#define kymo_view(recorder) (&(recorder)->view)
#endif

/* The pointer has a page to itself, so that the port can have the kernel wipe it at a fork. */
struct kymo_running_page {
    _Alignas(KYMO_PORT_PAGE) struct kymo_recorder *recorder;
};

/*
 * The registry is the recorder that holds the names and adoptions. The running recorder is the same
 * one while recording, and otherwise NULL. A hook may still be using a recorder that was replaced,
 * so its memory must stay mapped.
 */
extern __attribute__((visibility("hidden"))) struct kymo_recorder *kymo_registry_recorder;
extern __attribute__((visibility("hidden"))) struct kymo_running_page kymo_running_page;

/* Partner of both loads: the release stores in recorder.c. */
KYMO_HOT struct kymo_recorder *kymo_registry(void)
{
    return kymo_load_acquire(&kymo_registry_recorder);
}

KYMO_HOT struct kymo_recorder *kymo_running(void)
{
    return kymo_load_acquire(&kymo_running_page.recorder);
}

/*
 * kymo_running, for a hook whose event is on. If that hook finds no recorder, it is in a child that
 * ran no fork handler. Taking the port's lock makes the port notice the fork.
 */
static inline struct kymo_recorder *kymo_running_after_any_fork(void)
{
    kymo_port_hold hold;

    if (!KYMO_ON_FIRMWARE && kymo_unlikely(kymo_running() == NULL)) {
        kymo_port_lock(&hold);
        kymo_port_unlock(&hold);
    }
    return kymo_running();
}

/*
 * Returns the registry, which it makes if need be, or NULL without memory. It takes the port's
 * lock.
 */
struct kymo_recorder *kymo_open_registry(void);

void kymo_count_shortfall(struct kymo_recorder *recorder, enum kymo_shortfall kind);

/*
 * Copies the shortfalls into a new recording. Those of names and adoptions still hold, and those of
 * hooks begin again at zero.
 */
static inline void kymo_carry_shortfalls(struct kymo_registered *registered,
                                         struct kymo_region_header *header)
{
    kymo_store(&registered->shortfalls[KYMO_SHORT_OF_NESTING], 0);
    kymo_store(&registered->shortfalls[KYMO_UNPAIRED_HOOKS], 0);
    kymo_store(&registered->shortfalls[KYMO_UNFINISHED_INTERRUPTS], 0);
    kymo_copy_shared(header->shortfalls, registered->shortfalls, sizeof header->shortfalls);
}

size_t kymo_tables_size(const struct kymo_capacity *capacity);

/* The port calls the next five under its lock. */

/*
 * The three pointers are to zeroed memory. False if the capacity is invalid or too small for the
 * built-in names.
 */
bool kymo_recorder_init(struct kymo_recorder *recorder, void *tables, void *region,
                        const struct kymo_capacity *capacity);

/* Makes `recorder` the registry. It must have room for all that the old registry holds. */
void kymo_recorder_install(struct kymo_recorder *recorder);

/* Fills zeroed memory with an empty region that has the names, to take the present one's place. */
void kymo_recorder_renew(const struct kymo_recorder *recorder, void *region);

/* Starts recording into the registry's region, which is new or renewed. */
void kymo_recorder_start(uint32_t frequency);
void kymo_recorder_stop(void);

/* Partner: watch_clock. Only a change is stored, since another processor is writing that ring. */
static inline void kymo_publish_lead(const struct kymo_recorder *recorder, uint64_t lead)
{
    uint64_t *published = &recorder->view.rings[0].counter_lead;

    if (kymo_load_64(published) != (lead | 1))
        kymo_store_64(published, lead | 1);
}

/* The product overflows for more than 256 s of ticks. */
static inline uint64_t kymo_ticks_to_uptime(const struct kymo_recorder *recorder, uint64_t ticks)
{
    return ticks * recorder->tick_uptime >> KYMO_TICK_SCALE_BITS;
}

#include KYMO_PORT_INLINES

#endif
