/*
 * Reading the rings while the program records. Each reader has its own cursor, and none slows a
 * writer or another reader. Safe in any thread, signal handler or interrupt, one call at a time
 * for each cursor.
 */
#ifndef KYMO_FETCH_H
#define KYMO_FETCH_H

#include <kymo/api.h>

typedef struct kymo_cursor kymo_cursor;

/* A buffer of this many bytes is always enough for kymo_fetch to make progress. */
#define KYMO_FETCH_MIN 8192u

/* The bytes that a cursor needs, or 0 when not recording. */
KYMO_API size_t kymo_cursor_size(void);

/*
 * Makes a cursor at the start of the recording, in the caller's memory, which is aligned as for
 * uint64_t and may be freed at any time between calls. Returns NULL when not recording, or if the
 * memory is too small or misaligned.
 */
KYMO_API kymo_cursor *kymo_cursor_init(void *memory, size_t size);

/*
 * Copies out what is new, and returns the number of bytes: 0 if there is nothing. The results of
 * all calls, joined, are a stream that the kymo command reads. Errors: -EINVAL for NULL; -ENOBUFS
 * if the buffer is too small for the next piece; -ENODATA once this recording was stopped.
 */
KYMO_API ptrdiff_t kymo_fetch(kymo_cursor *cursor, void *buffer, size_t size);

/* Exactly how many items this cursor has passed over, as the stream says too. 0 for NULL. */
KYMO_API uint64_t kymo_cursor_missed(const kymo_cursor *cursor);

#endif
