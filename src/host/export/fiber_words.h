/* The fiber runtime's states and events in words, the same in every output. */
#ifndef KYMO_HOST_FIBER_WORDS_H
#define KYMO_HOST_FIBER_WORDS_H

#include "host/decode/recording.h"
#include "host/util/text.h"

const char *thread_state_word(uint32_t state);

/* NULL for KYMO_NO_FATAL. */
const char *fatal_class_word(uint64_t context);

/* NULL for KYMO_REASON_UNKNOWN. */
const char *reason_name(uint32_t reason);

/* Why a fiber's run ended, or NULL for any other event. */
const char *reason_word(const struct event *event);

static inline bool is_migration(const struct recording *recording, const struct event *event)
{
    return recording->is_kymo && event->number == KYMO_OWN_MIGRATE;
}

static inline uint32_t group_left(const struct event *migration)
{
    return (uint32_t)migration->data >> 16;
}

static inline uint32_t group_entered(const struct event *migration)
{
    return (uint32_t)migration->data & UINT16_MAX;
}

/* Whether the data is a task's id, in a program whose fibers have their instances for ids. */
bool has_task_id(const struct recording *recording, const struct event *event);

/* An event's data in words where it is the runtime's, and otherwise in hex. */
struct short_text data_text(const struct recording *recording, const struct event *event);

/* The pool in one line. The caller frees the result. */
char *pool_text(const struct kymo_stack_pool_snapshot *pool);

#endif
