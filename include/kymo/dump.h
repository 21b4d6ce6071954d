/* The fatal dump: the whole recording as text, for a console or a log. */
#ifndef KYMO_DUMP_H
#define KYMO_DUMP_H

#include <kymo/api.h>

/* Both have RTEMS's markers and lines of Base64. */
#define KYMO_DUMP_BASE64 1u
#define KYMO_DUMP_ZLIB 2u

/*
 * Writes all of one line, with its new line. The line is lent for the call, and has no zero at its
 * end. Returns 0, or a negative error that ends the dump.
 */
typedef int kymo_write_function(void *context, const char *line, size_t size);

/*
 * Writes the rings, names and totals through `write`, while recording goes on. It uses no heap, and
 * is safe in any thread, signal handler or interrupt. Errors: that of `write`; -EINVAL for NULL or
 * another format; -ENODATA when not recording; -ENOMEM.
 */
KYMO_API int kymo_dump(unsigned format, kymo_write_function *write, void *context);

#endif
