/* Building a path or a message with nothing that a signal handler may not call. */
#ifndef KYMO_PORT_SAFE_TEXT_H
#define KYMO_PORT_SAFE_TEXT_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/*
 * This is too large for a signal handler's stack. Text that does not fit is cut at PATH_MAX, so any
 * system call refuses it as too long.
 */
struct kymo_text {
    size_t length;
    char bytes[PATH_MAX + 1];
};

void kymo_text_set(struct kymo_text *text, const char *string);
/* With the present folder in front if need be, since a daemon changes that. */
void kymo_text_set_absolute(struct kymo_text *text, const char *path);
void kymo_text_add(struct kymo_text *text, const char *string);
void kymo_text_add_number(struct kymo_text *text, uint64_t number);

/* Up to `size` - 1 bytes of a small file, and a zero. False if it cannot be read. */
bool kymo_read_small_file(const char *path, char *buffer, size_t size);

/* In English, whatever the locale. */
const char *kymo_error_text(int error);

/*
 * Writes "kymo: ", the strings up to a NULL and a new line to standard error, unless that would
 * block. Call it with SIGPIPE blocked, as under the port's lock.
 */
void kymo_warn(const char *const *strings);

#endif
