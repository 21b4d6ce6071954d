/* Which events are on. */
#ifndef KYMO_CORE_CLASSES_H
#define KYMO_CORE_CLASSES_H

#include <kymo/record.h>

/* Brings kymo_events_on_ up to date. Under the port's lock. */
void kymo_classes_apply(void);

/*
 * This event is on exactly when KYMO_CLASS_TASKS is, so kymo's own events about runs test its bit.
 */
#define KYMO_RUN_EVENTS KYMO_EVENT_THREAD_SWITCH_IN

#endif
