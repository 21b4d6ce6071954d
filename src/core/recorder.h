/* The recorder: a region, and what the writer knows about it. A port starts and stops it. */
#ifndef KYMO_CORE_RECORDER_H
#define KYMO_CORE_RECORDER_H

#include "core/histogram.h"
#include "core/port.h"
#include "core/runtime.h"
#include "format/hints.h"
#include "format/region_read.h"

/* For the rare side of a short cut. Firmware has no room for the other, so this is inline there. */
#if KYMO_ON_FIRMWARE
#define KYMO_ASIDE KYMO_HOT
#else
#define KYMO_ASIDE static __attribute__((noinline))
#endif

#define KYMO_TICK_SCALE_BITS 24u

/* A millisecond, rounded down so that everything over it is kept, yet nothing of no length. */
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

/* What has been opened. The region has copies, but a forked child cannot go by those. */
struct kymo_registered {
    uint32_t catalog_size;
    uint32_t nodes;
    uint32_t executors;
    uint32_t sets;
    /* The number of "(other)" among the executors plus one, or zero. */
    uint32_t shared_executor;
    /* Those of the executors that are kymo's own. */
    uint32_t own_executors;
    uint32_t shortfalls[KYMO_SHORTFALL_KINDS];
};

#ifndef KYMO_PORT_OWN_EXECUTORS
#define KYMO_PORT_OWN_EXECUTORS 0
#endif

/* The entries that a program cannot have, and that are not yet taken: "(other)" and kymo's own. */
static inline uint32_t kymo_executors_held_back(const struct kymo_registered *registered)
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
    uint32_t node_room;

    /* Anything shorter is not worth a look at the tables of holdups. */
    uint64_t long_ticks;
    uint64_t stall_ticks;
    /* Uptime, and histogram units, in a tick, shifted left by KYMO_TICK_SCALE_BITS. */
    uint64_t tick_uptime;
    uint64_t tick_units;
    uint32_t frequency;
    /* Differs for each start. */
    uint32_t generation;
    /* Set while its adoptions are copied to a successor, and from then on. */
    uint32_t superseded;
    uint32_t cells_used;
    struct kymo_registered registered;
    struct kymo_region_view view;
    /* The bucket of each of the shortest lengths, for which working it out would show. */
    uint8_t first_buckets[4 * sizeof(uintptr_t) * sizeof(uintptr_t)];
    struct kymo_port_state port;
};

/* For the fields that are set up once, and for the view. On firmware they are constants. */
#if KYMO_ON_FIRMWARE
#define kymo_fixed(recorder) ((void)(recorder), &kymo_fixed_recorder)
#define kymo_view(recorder) kymo_known(recorder)
#else
#define kymo_fixed(recorder) (recorder)
#define kymo_view(recorder) (&(recorder)->view)
#endif

/* It has a page to itself where the port may want a fork to wipe it. */
struct kymo_running_page {
    _Alignas(KYMO_PORT_PAGE) struct kymo_recorder *recorder;
};

/*
 * The recorder that holds the names and adoptions, and the same one while recording, else NULL.
 * A hook may still be using one that was replaced, so its memory must stay mapped.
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
 * For a hook whose event is on. Without a recorder it is in a child that no fork handler told of,
 * which the port notices when it takes its lock.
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

/* The registry, made now if there is none. NULL without memory. Not under the port's lock. */
struct kymo_recorder *kymo_open_registry(void);

void kymo_count_shortfall(struct kymo_recorder *recorder, enum kymo_shortfall kind);

/* At a start. What was short for names and adoptions still is. */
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

/* All three are zeroed memory. False if the capacity is not valid or has no room for names. */
bool kymo_recorder_init(struct kymo_recorder *recorder, void *tables, void *region,
                        const struct kymo_capacity *capacity);

/* Makes `recorder` the registry. It must have room for all that the one before holds. */
void kymo_recorder_install(struct kymo_recorder *recorder);

/* Fills zeroed memory with an empty region that has the names, to take the present one's place. */
void kymo_recorder_renew(const struct kymo_recorder *recorder, void *region);

/* Starts recording into the registry's region, which is new or renewed. */
void kymo_recorder_start(uint32_t frequency);
void kymo_recorder_stop(void);

/* Partner: watch_clock. It stores only a change, since the ring is another processor's to write. */
static inline void kymo_publish_lead(const struct kymo_recorder *recorder, uint64_t lead)
{
    uint64_t *published = &recorder->view.rings[0].counter_lead;

    if (kymo_load_64(published) != (lead | 1))
        kymo_store_64(published, lead | 1);
}

/* For up to 256 s. */
static inline uint64_t kymo_ticks_to_uptime(const struct kymo_recorder *recorder, uint64_t ticks)
{
    return ticks * recorder->tick_uptime >> KYMO_TICK_SCALE_BITS;
}

#include KYMO_PORT_INLINES

#endif
