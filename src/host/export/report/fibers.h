/* The report's part on fiber groups and their stacks. */
#ifndef KYMO_HOST_REPORT_FIBERS_H
#define KYMO_HOST_REPORT_FIBERS_H

#include "host/export/json.h"
#include "host/profile/session.h"

/* Prints nothing for a program with no fibers. */
void print_fibers(const struct session *first, FILE *out);

json_object *group_object(const struct kymo_group_snapshot *group);
json_object *pool_object(const struct kymo_stack_pool_snapshot *pool);

/* Adds to an event's row what its data says of a fiber. */
void add_fiber_members(json_object *row, const struct recording *recording,
                       const struct event *event);

#endif
