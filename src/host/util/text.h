/* Text from a traced program, which may hold any bytes, and numbers for people. */
#ifndef KYMO_HOST_UTIL_TEXT_H
#define KYMO_HOST_UTIL_TEXT_H

#include "host/util/memory.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

/* The caller frees each result. */

/* Copies up to `size` bytes or the first zero. Invalid UTF-8 becomes U+FFFD. */
char *text_from_bytes(const void *bytes, size_t size);

/* Safe for a terminal: control characters, direction marks and stray bytes become escapes. */
char *printable_text(const char *text);

/* The same for JSON text, with \u escapes so that its value does not change. */
char *printable_json(const char *json);

void trim_trailing_blanks(char *text);

/* The size of the longest prefix of valid UTF-8 that fits `limit` and splits no character. */
size_t text_prefix_size(const char *text, size_t limit);

/* How many characters valid UTF-8 has. */
size_t text_characters(const char *text);

/* Writes two digits for each byte, and then a zero. */
void write_hex(char *out, const void *bytes, size_t size);

/* A string that is built with stdio calls. The struct must not move until it is closed. */
struct text_buffer {
    FILE *file;
    char *text;
    size_t size;
};

FILE *text_buffer_open(struct text_buffer *buffer);

/* The size is valid after this. The caller frees the result. */
char *text_buffer_close(struct text_buffer *buffer);

/* Returned by value, so that several can be arguments of one call. */
struct short_text {
    char text[32];
};

/* "6.728 ms" */
struct short_text duration_text(uint64_t ns);

/* "1.000389540" */
struct short_text seconds_text(uint64_t ns);

/* The time of day for nanoseconds since 1970, as RFC 3339 has it: "2026-03-02T09:14:07.120Z". */
struct short_text utc_text(uint64_t unix_ns);

/* The same in the local time zone: "2026-03-02T10:14:07.120+01:00". */
struct short_text local_time_text(uint64_t unix_ns);

/* "1,891" */
struct short_text count_text(uint64_t count);

/* "64 KiB", "1.5 MiB" */
struct short_text binary_size_text(uint64_t bytes);

/* The same, but exact below 1 MiB: "65,536 B" */
struct short_text bytes_text(uint64_t bytes);

/* "12.5%", or "-" if `whole` is 0. */
struct short_text share_text(uint64_t part, uint64_t whole);

/* Either may be NULL. */
static inline bool is_same_text(const char *one, const char *other)
{
    return one == other || (one != NULL && other != NULL && strcmp(one, other) == 0);
}

static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

#endif
