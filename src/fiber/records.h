/*
 * A slab allocator for fibers' records. After a million fibers malloc would keep most of the
 * memory, and this gives it back.
 */
#ifndef KYMO_FIBER_RECORDS_H
#define KYMO_FIBER_RECORDS_H

struct kymo_fiber;

/* Returns an uninitialised record, or NULL without memory. */
struct kymo_fiber *kymo_take_record(void);
void kymo_free_record(struct kymo_fiber *record);

/* Frees the one that this group's thread keeps at hand. */
void kymo_free_spare_record(void);

#endif
