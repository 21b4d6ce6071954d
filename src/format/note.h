/*
 * Notes carry what is not an event: names, modules and totals. A note is its kind, then numbers
 * and strings, the same on every word size and byte order. Readers skip kinds and trailing fields
 * that they do not know.
 */
#ifndef KYMO_FORMAT_NOTE_H
#define KYMO_FORMAT_NOTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* docs/format.md lists the fields of each. */
enum kymo_note_kind {
    KYMO_NOTE_STREAM = 1,
    KYMO_NOTE_NODE,
    KYMO_NOTE_EXECUTOR,
    KYMO_NOTE_EVENT_NAME,
    KYMO_NOTE_MODULE,
    KYMO_NOTE_MODULE_GONE,
    KYMO_NOTE_NODE_TOTALS,
    KYMO_NOTE_EXECUTOR_TOTALS,
    KYMO_NOTE_LONG_RUN,
    KYMO_NOTE_SHORTFALL,
    KYMO_NOTE_END,
    KYMO_NOTE_OPEN_RUN,
    KYMO_NOTE_LIVE_THREAD,
    KYMO_NOTE_SET,
    KYMO_NOTE_HISTOGRAM,
    KYMO_NOTE_LONG_PASS,
    KYMO_NOTE_LONG_WAIT,
    KYMO_NOTE_PASSES,
    KYMO_NOTE_FLOOR,
    KYMO_NOTE_CRASH,
    KYMO_NOTE_CRASH_WORDS,
    KYMO_NOTE_GROUP,
    KYMO_NOTE_STACK_POOL,
    KYMO_NOTE_FIBER_FATAL,
    KYMO_NOTE_WATCHER,
    KYMO_NOTE_STALL_FRAME,
    KYMO_NOTE_STALL_STACK,
    KYMO_NOTE_STALL,
    KYMO_NOTE_STALL_SUM,

    /* What the command knows of the processes that it launched. */
    KYMO_NOTE_EXIT,
    KYMO_NOTE_REMARK,
    KYMO_NOTE_LEFT_OUT,
    /* Only in the contents of a recording of several processes. */
    KYMO_NOTE_PART_CHECKS,
    KYMO_NOTE_PART,

    /* The sums of --events. */
    KYMO_NOTE_USAGE,
    KYMO_NOTE_LOCK,
    KYMO_NOTE_LOCK_WAITS,

    /* How many of the processes under kymo run were not watched. */
    KYMO_NOTE_UNWATCHED
};

/* What the exit note says of the process. */
enum kymo_exit_kind {
    KYMO_EXIT_UNKNOWN,
    KYMO_EXIT_WITH_CODE,
    KYMO_EXIT_BY_SIGNAL,
    KYMO_EXIT_KINDS
};

/* In the flags of the exit note: it is the command that was launched; the agent recorded it. */
#define KYMO_PROCESS_WAS_LAUNCHED 1u
#define KYMO_PROCESS_HAD_AGENT 2u
/* Another command than the launcher read it, so the end note is not dated from outside. */
#define KYMO_PROCESS_END_UNSEEN 4u

/* In the flags of the stream note: the stream is cut short unless it has an end note. */
#define KYMO_STREAM_HAS_END 1u
/* The command met the stream while it ran, and made its header. */
#define KYMO_STREAM_WAS_JOINED 2u

/* What the end note says of the process. */
enum kymo_ending {
    KYMO_ENDING_SAVED,
    /* It was running, or stopped by a signal or a debugger, when it was read from outside. */
    KYMO_ENDING_WATCHED,
    KYMO_ENDING_STOPPED,
    /* It called kymo_stop or exit. */
    KYMO_ENDING_CLOSED,
    /* It did neither, and is gone, or has called exec. */
    KYMO_ENDING_DEAD,
    KYMO_ENDING_REPLACED,
    KYMO_ENDINGS
};

/* A histogram goes in parts, so that its note needs little stack. */
#define KYMO_BUCKETS_PER_NOTE 8u

#define KYMO_CRASH_WORDS_PER_NOTE 8u

#define KYMO_NAME_MAX 255u
#define KYMO_BUILD_ID_MAX 64u
#define KYMO_NUMBER_MAX_SIZE 10u

/* Enough for a module with a path of 4,095 bytes. */
#define KYMO_NOTE_MAX 4352u

/* Each writes at `out` and returns the end of what it wrote. */
uint8_t *kymo_note_put_number(uint8_t *out, uint64_t value);
uint8_t *kymo_note_put_numbers(uint8_t *out, const uint64_t *values, size_t count);
uint8_t *kymo_note_put_string(uint8_t *out, const void *bytes, size_t size);

/* The length of `text`, looking at no more than `limit` bytes. */
size_t kymo_text_length(const char *text, size_t limit);

struct kymo_note_parser {
    const uint8_t *next;
    const uint8_t *end;
    /* A field was missing or too long. Such fields read as zero or empty. */
    bool failed;
};

uint64_t kymo_note_number(struct kymo_note_parser *parser);
const uint8_t *kymo_note_string(struct kymo_note_parser *parser, size_t *size);

#define KYMO_CATALOG_LENGTH_SIZE 2u

/*
 * The note at `*at` of a catalog of `size` bytes, and moves `*at` on. At the end, and at a length
 * that cannot be right, the parser has failed.
 */
static inline struct kymo_note_parser kymo_catalog_note(const uint8_t *catalog, uint32_t size,
                                                        uint32_t *at)
{
    if (*at >= size || size - *at <= KYMO_CATALOG_LENGTH_SIZE)
        return (struct kymo_note_parser){.failed = true};

    const uint8_t *note = catalog + *at + KYMO_CATALOG_LENGTH_SIZE;
    uint32_t length = note[-2] | (uint32_t)note[-1] << 8;

    *at += KYMO_CATALOG_LENGTH_SIZE + length;
    return (struct kymo_note_parser){note, note + (*at <= size ? length : 0),
                                     length > KYMO_NOTE_MAX || *at > size};
}

#endif
