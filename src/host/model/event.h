/* A decoded event. */
#ifndef KYMO_HOST_MODEL_EVENT_H
#define KYMO_HOST_MODEL_EVENT_H

#include "format/stream.h"

#include <stdbool.h>

/* What an event means to the analysis, whatever its number is in this format version. */
enum role {
    ROLE_PLAIN,
    /* These five change what an RTEMS processor is running, and must stay adjacent. */
    ROLE_SWITCH_OUT,
    ROLE_SWITCH_IN,
    ROLE_INTERRUPT_ENTRY,
    ROLE_INTERRUPT_EXIT,
    ROLE_THREAD_BEGIN,
    ROLE_FUNCTION_ENTRY,
    ROLE_FUNCTION_EXIT,
    ROLE_UPTIME_LOW,
    ROLE_FATAL_CODE,
    ROLE_WRITER_ARRIVES,
    ROLE_WRITER_RESUMES,
    ROLE_WRITER_STAYS,
    ROLE_RUN_TASK,
    ROLE_RUN_BEGIN,
    ROLE_RUN_LENGTH,
    ROLE_RUN_END,
    ROLE_RUN_CONTINUES,
    ROLE_RUN_ADOPTED,
    ROLE_WAKE,
    ROLE_IDLE,
    ROLE_CLASSES_OFF,
    ROLE_PRIORITY,
    ROLE_BLOCK,
    ROLE_ACQUIRE,
    ROLE_RELEASE,
    /* The decoder replaces these three. */
    ROLE_LEAN_SWITCH,
    ROLE_LEAN_LEAVE,
    ROLE_LEAN_READY,

    /* The first pass over a stream examines this role and all later ones. */
    ROLE_FATAL_SOURCE,
    ROLE_UPTIME_HIGH,
    ROLE_THREAD_CREATE,
    ROLE_THREAD_END,
    ROLE_THREAD_ID,
    ROLE_THREAD_NAME,

    /* These frame chunks and blocks, and never become events. */
    ROLE_PROCESSOR,
    ROLE_OVERFLOW,
    ROLE_TAIL,
    ROLE_HEAD,
    ROLE_NOTE,
    ROLE_NOTE_DATA,
    ROLE_SYNC,

    /* Only the decoder makes these. A span is a processor's events from one loss to the next. */
    ROLE_SPAN_BEGIN,
    ROLE_SPAN_END,
    /* The data is the thread that was running when the span began. */
    ROLE_ALREADY_RUNNING,
    /* The data is the time that the counter missed just now, with no switch or interrupt in it. */
    ROLE_COUNTER_MISSED
};

#define FIRST_FRAMING_ROLE ROLE_FATAL_SOURCE

/* The number of an event that is not in the stream, but that the decoder worked out. */
#define EVENT_IMPLIED KYMO_EVENT_COUNT

/* The time field is not a time. */
#define TRAIT_TIMELESS 0x01u
/* The data is a code address. */
#define TRAIT_CODE 0x02u
/* UPTIME_LOW, which may begin an anchor. */
#define TRAIT_ANCHOR 0x04u
/* It can affect other processors' events, or depend on them. */
#define TRAIT_SHARED 0x08u
/* No figure of a report depends on it. */
#define TRAIT_INERT 0x10u

/* An event's number, role and traits, packed into one word for the hot loops. */
struct event_kind {
    uint16_t number;
    uint8_t role;
    uint8_t traits;
};

struct event {
    uint64_t ns;
    /* For ROLE_SPAN_BEGIN, the items lost before it, where that is known. */
    uint64_t data;
    union {
        struct event_kind kind;
        struct {
            uint16_t number;
            uint8_t role;
            uint8_t traits;
        };
    };
    uint16_t processor;
    /* For the two span roles: there is a gap on this side of the span. */
    bool borders_gap;
};

/* An RTEMS id has its API in bits 24 to 26. Idle threads have API 1, the internal one. */
static inline bool is_idle_thread(uint64_t id)
{
    return (id >> 24 & 7) == 1;
}

#endif
