/*
 * What the core needs from a port. The port's port_types.h defines struct kymo_port_state,
 * kymo_port_hold, KYMO_PORT_INLINE and KYMO_PORT_PAGE, and its port_inline.h the functions marked
 * so.
 */
#ifndef KYMO_CORE_PORT_H
#define KYMO_CORE_PORT_H

#include "core/context.h"
#include "format/target.h"

#include <kymo/record.h>

#include <stdbool.h>

#ifndef KYMO_PORT_INLINES
#define KYMO_PORT_INLINES "port_inline.h"
#endif

struct kymo_recorder;

KYMO_PORT_INLINE struct kymo_context *kymo_port_context(void);

/* The counter, which never wraps, at the frequency given to kymo_recorder_start. */
KYMO_PORT_INLINE uint64_t kymo_port_counter(void);

struct kymo_anchor kymo_port_clock(void);

/* Keeps other threads and interrupts out of the catalog. The lock does not nest. */
void kymo_port_lock(kymo_port_hold *hold);
void kymo_port_unlock(const kymo_port_hold *hold);

/*
 * Makes a recorder to hold names that are opened before the first start. It is called under the
 * lock, and returns NULL without memory.
 */
struct kymo_recorder *kymo_port_first_recorder(void);

/* Compare-and-swap, and fetch-and-add. Both are full barriers, and rings use neither. */
KYMO_PORT_INLINE bool kymo_port_swap(uint32_t *word, uint32_t expected, uint32_t desired);
KYMO_PORT_INLINE uint32_t kymo_port_add(uint32_t *word, uint32_t amount);

/* An addition that no interrupt of this thread can split. */
KYMO_PORT_INLINE void kymo_port_add_local(uint64_t *sum, uint64_t amount);

#if KYMO_ON_FIRMWARE

/* A store that no interrupt of this core can split. */
void kymo_port_store_local(uint64_t *target, uint64_t value);

#else

#define kymo_port_store_local kymo_store_64

/*
 * The rest is for hosted ports, whose threads share rings and cannot mask interrupts. Firmware has
 * masked_ring.h in its place.
 */

/* A ring to write to. `now` is read after `head`, so a commit never puts time out of order. */
struct kymo_claim {
    struct kymo_ring *ring;
    uint32_t *items;
    uint64_t head;
    uint64_t now;
    kymo_port_hold hold;
};

/* The fast path, for one to four items. Each call may fail, and none needs a release. */
KYMO_PORT_INLINE bool kymo_port_try_claim(struct kymo_recorder *recorder, struct kymo_claim *claim);
KYMO_PORT_INLINE bool kymo_port_commit_one(const struct kymo_recorder *recorder,
                                           const struct kymo_claim *claim, kymo_event event,
                                           uintptr_t data);
/* All four items must be initialised, since those past `count` may be stored beyond the head. */
KYMO_PORT_INLINE bool kymo_port_commit_few(const struct kymo_recorder *recorder,
                                           const struct kymo_claim *claim,
                                           const struct kymo_item items[4], uint32_t count);
/* Releases a claim of kymo_port_try_claim that will not be committed. */
KYMO_PORT_INLINE void kymo_port_abandon(const struct kymo_claim *claim);

/* `failures` counts this write's failed commits, so that the port can fall back on a lock. */
void kymo_port_claim(struct kymo_recorder *recorder, struct kymo_claim *claim, unsigned failures);

/*
 * Appends 1 to KYMO_UNTRUSTED_ITEMS items, and makes `mark` current unless it is NULL. One store of
 * the head commits both, and `claim` gets the new head. False if another writer came in between.
 */
bool kymo_port_commit(const struct kymo_recorder *recorder, struct kymo_claim *claim,
                      const struct kymo_item *items, size_t count,
                      const struct kymo_ring_mark *mark);
void kymo_port_release(struct kymo_claim *claim);

/* Called on each thread before its first hook or event in a recording. */
void kymo_port_first_hook(void);

/* Sets the context's thread id, which is never zero, and its name if that is empty. */
void kymo_port_identify(struct kymo_context *context);

/* Called before a code address is recorded, so that the port can note the module that holds it. */
void kymo_port_see_code(uintptr_t address);

/* The plain kymo_port_commit, for a port that has excluded every other writer from the ring. */
void kymo_ring_append(const struct kymo_recorder *recorder, struct kymo_claim *claim,
                      const struct kymo_item *items, size_t count,
                      const struct kymo_ring_mark *mark);

#endif

#endif
