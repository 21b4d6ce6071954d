/* Moving fibers between groups, and the dedicated groups that they reserve. */
#ifndef KYMO_FIBER_MIGRATION_H
#define KYMO_FIBER_MIGRATION_H

#include "fiber/group.h"

/* Starts a group that `self`, which may be NULL, wants to put a fiber in. */
int kymo_enter_group(const struct kymo_fiber *self, unsigned id, struct group **group);

/* The loop of the old group calls the first, and that of the new group the second. */
void kymo_send_migrant(struct kymo_fiber *fiber, struct group *target);
void kymo_take_arrivals(struct group *group);

void kymo_end_reservation(struct kymo_fiber *fiber);

#endif
