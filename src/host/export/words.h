/* The wording that all outputs share. The caller frees each `char *`. */
#ifndef KYMO_HOST_EXPORT_WORDS_H
#define KYMO_HOST_EXPORT_WORDS_H

#include "host/model/slice.h"
#include "host/util/text.h"

/* Why kymo run may have found no loop. */
#define NO_LOOP_REASONS                                                                            \
    "no thread was seen to keep waiting in epoll, poll, select or io_uring. "                      \
    "A loop of another kind needs kymo's hooks"

/* It is returned by value, as a short_text is. */
struct frame_text {
    char text[2 * KYMO_FRAME_TEXT_MAX + 32];
};

/* "parse at json.c:12", or as much of that as is known; else "libz.so+0x1234", or the address. */
struct frame_text frame_text(const struct frame *frame);

/* The same without the arguments of templates, which can fill several lines. */
struct frame_text brief_frame_text(const struct frame *frame);

/* Ends the name of a C++ function before its parameters. */
void cut_parameters(char *name);

/* "computing", "blocked", "descheduled" or "unknown". */
const char *cause_word(enum cause cause);

/* "blocked in read" */
char *cause_text(const struct stall *stall);

/* "file", "socket" and so on. */
const char *wait_word(enum wait_kind kind);

/* "the socket 127.0.0.1:5432". NULL for a wait that adds nothing to its system call. */
char *wait_text(const struct wait *wait);

/* "52% computing, 48% blocked" where the cause is mixed, and else NULL. */
char *split_text(const struct stall *stall);

/* The cause and the main frames: "blocked in read, at load (db.c:88) < serve < main". */
char *stall_summary(const struct stall *stall);

/* "interrupt 7" */
const char *interrupt_name(const struct profile *profile, uint64_t vector);

/* "ready", or "blocked on spi_bus". */
struct short_text state_name(const struct slice *state);

/* The node that an event wakes, or NULL. */
const char *woken_name(const struct profile *profile, const struct event *event);

/* Describes an event's data: as `code` if that is set, as the node it wakes, or by data_text. */
char *event_detail(const struct profile *profile, const struct event *event,
                   const struct frame *code);

/* An event's data in words where it is the fiber runtime's, and otherwise in hex. */
struct short_text data_text(const struct target *target, const struct event *event);

const char *thread_state_word(uint32_t state);

/* NULL for KYMO_NO_FATAL. */
const char *fatal_class_word(uint64_t context);

/* NULL for KYMO_REASON_UNKNOWN. */
const char *reason_name(uint32_t reason);

/* Why a fiber's run ended, or NULL for any other event. */
const char *reason_word(const struct event *event);

static inline bool is_migration(const struct target *target, const struct event *event)
{
    return target->is_kymo && event->number == KYMO_OWN_MIGRATE;
}

static inline uint32_t group_left(const struct event *migration)
{
    return (uint32_t)migration->data >> 16;
}

static inline uint32_t group_entered(const struct event *migration)
{
    return (uint32_t)migration->data & UINT16_MAX;
}

/* Whether the event's data is a fiber's id. */
bool has_task_id(const struct target *target, const struct event *event);

/* The stack pool in one line. */
char *pool_text(const struct kymo_stack_pool_snapshot *pool);

#endif
