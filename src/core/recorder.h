/* The recorder: a region, and what the writer knows about it. A port starts and stops it. */
#ifndef KYMO_CORE_RECORDER_H
#define KYMO_CORE_RECORDER_H

#include "core/port.h"
#include "format/region_view.h"
#include "format/shared_memory.h"

#define kymo_likely(condition) __builtin_expect(!!(condition), 1)

#define KYMO_TICK_SCALE_BITS 24u

struct kymo_recorder {
    /* An event this many ticks after its ring's anchor needs a new one. Less than a wrap. */
    uint64_t anchor_interval;
    uint32_t ring_mask;
    /* Items between marks, so that the start of a wrapped ring is soon attributed. */
    uint32_t mark_interval;
    /* Uptime in a tick, shifted left by KYMO_TICK_SCALE_BITS. */
    uint64_t tick_uptime;
    uint64_t stall_ticks;
    /* Differs for each start. */
    uint32_t generation;
    /* Set while its adoptions are copied to a successor, and from then on. */
    uint32_t superseded;
    struct kymo_region_view view;
    struct kymo_port_state port;
};

/*
 * The recorder that holds the names and adoptions, and the same one while recording, else NULL.
 * A hook may still be using one that was replaced, so its memory must stay mapped.
 */
extern __attribute__((visibility("hidden"))) struct kymo_recorder *kymo_registry_recorder;
extern __attribute__((visibility("hidden"))) struct kymo_recorder *kymo_running_recorder;

/* Partner of both loads: the release stores in recorder.c. */
static inline struct kymo_recorder *kymo_registry(void)
{
    return kymo_load_acquire(&kymo_registry_recorder);
}

static inline struct kymo_recorder *kymo_running(void)
{
    return kymo_load_acquire(&kymo_running_recorder);
}

/* The registry, made now if there is none. NULL without memory. Not under the port's lock. */
struct kymo_recorder *kymo_open_registry(void);

/* The port calls the next four under its lock. */

/* Lays out a region in zeroed memory. False if the shape is not valid or has no room for names. */
bool kymo_recorder_init(struct kymo_recorder *recorder, void *memory,
                        const struct kymo_region_shape *shape);

/* Makes `recorder` the registry. It must have room for all that the one before holds. */
void kymo_recorder_install(struct kymo_recorder *recorder);

/* Empties the registry's rings and totals, and starts recording into them. */
void kymo_recorder_start(uint32_t frequency);
void kymo_recorder_stop(void);

static inline uint64_t kymo_ticks_to_uptime(const struct kymo_recorder *recorder, uint64_t ticks)
{
    return ticks * recorder->tick_uptime >> KYMO_TICK_SCALE_BITS;
}

#include "port_inline.h"

static inline void kymo_count_shortfall(struct kymo_recorder *recorder, enum kymo_shortfall kind)
{
    uint32_t *count = &recorder->view.header->shortfalls[kind];

    if (kymo_load(count) < UINT32_MAX / 2)
        kymo_port_add(count, 1);
}

#endif
