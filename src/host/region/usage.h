/* Turns the counts and lock waits that kymo run --events collected into notes. */
#ifndef KYMO_HOST_REGION_USAGE_H
#define KYMO_HOST_REGION_USAGE_H

#include "format/handover.h"
#include "host/region/note_list.h"
#include "host/region/watch.h"

/*
 * The block may hold anything, and may be changing. One that is too small adds nothing. Waits that
 * are still going on count up to this call, so make it as soon as the process has ended.
 */
void add_usage_notes(struct note_list *list, enum kymo_event_class event_class, const void *block,
                     size_t size, const struct watch *watch);

#endif
