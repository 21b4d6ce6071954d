/* What went wrong with an input or an output, collected for the command to show. */
#ifndef KYMO_HOST_UTIL_DIAGNOSTICS_H
#define KYMO_HOST_UTIL_DIAGNOSTICS_H

#include "host/util/memory.h"

#include <stdbool.h>
#include <stdint.h>

struct warning {
    char *text;
    /* Warnings with the same format are one kind. After a few, the last one counts the rest. */
    const char *format;
    uint64_t more;
};

struct diagnostics {
    LIST(struct warning) warnings;
    /* Some of the input is missing or cannot be trusted. */
    bool damaged;
    /* Set this when reading several processes, which often give the same warning. */
    bool drops_repeats;
    /* Why there is no result, or NULL. */
    char *error;
    /* kymo ran out of memory or disk space, so the error is not the input's fault. */
    bool is_out_of_space;
};

void warn_user(struct diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2, 3);
void warn_damage(struct diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2, 3);

/* Keeps the first error. Always returns false. */
bool fail_with(struct diagnostics *diagnostics, const char *format, ...) PRINTF_LIKE(2, 3);

/* fail_with with `what` and the text of errno, which also sets `is_out_of_space`. */
bool fail_with_errno(struct diagnostics *diagnostics, const char *what);

/* Adds the count of similar warnings to the text. The caller frees the result. */
char *warning_text(const struct warning *warning);

/* Moves the warnings from `other`, and copies its error and flags. */
void diagnostics_take(struct diagnostics *diagnostics, struct diagnostics *other);

void diagnostics_free(struct diagnostics *diagnostics);

#endif
