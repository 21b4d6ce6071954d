/*
 * Notes carry what is not an event: names, modules and totals. A note is its kind, then numbers
 * and strings, the same on every word size and byte order. Readers skip kinds and trailing fields
 * that they do not know. notes.def has the fields of each kind.
 */
#ifndef KYMO_FORMAT_NOTE_H
#define KYMO_FORMAT_NOTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum kymo_note_kind {
#define NOTE(number, KIND, name, fields) KYMO_NOTE_##KIND = (number),
#define ALIAS(number, KIND, name) KYMO_NOTE_##KIND = (number),
#include "format/notes.def"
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
/* Its hooks are those of a lean build. */
#define KYMO_STREAM_IS_LEAN 4u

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
#define KYMO_PATH_MAX 4095u
#define KYMO_FRAME_TEXT_MAX 1000u
#define KYMO_STACK_FRAMES_MAX 256u
#define KYMO_BUILD_ID_MAX 64u
#define KYMO_NUMBER_MAX_SIZE 10u

/* These are above any number that kymo writes. They bound the memory that a damaged note costs. */
#define KYMO_NODE_LIMIT 65536u
#define KYMO_EXECUTOR_LIMIT 4200u
#define KYMO_MODULE_LIMIT 4096u
#define KYMO_FRAME_LIMIT (1u << 21)
#define KYMO_STACK_LIMIT (1u << 18)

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

/* A number that must be under `limit`. */
uint32_t kymo_note_index(struct kymo_note_parser *parser, uint32_t limit);

/* The bytes of a text field. They need not end in a zero, or be UTF-8. */
struct kymo_text_field {
    const void *bytes;
    size_t size;
};

/* It points into the note, and is cut at `most` bytes. */
struct kymo_text_field kymo_note_text(struct kymo_note_parser *parser, size_t most);

/* A text that ends in a zero, or after `most` bytes. */
static inline struct kymo_text_field kymo_text_of(const char *text, size_t most)
{
    return (struct kymo_text_field){text, kymo_text_length(text, most)};
}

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
