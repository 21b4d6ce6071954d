/* How a process under kymo run hands its memory to the command. */
#ifndef KYMO_FORMAT_HANDOVER_H
#define KYMO_FORMAT_HANDOVER_H

#include <stdint.h>

/* The classes of --events. Each is a library of its own, and has a block of sums. */
enum kymo_event_class {
    KYMO_LOCK_EVENTS,
    KYMO_HEAP_EVENTS,
    KYMO_SOCKET_EVENTS,
    KYMO_THREAD_EVENTS,
    KYMO_EVENT_CLASSES
};

#endif
