/* Tells the words of other output from a dump's digits, by their letters alone. */
#ifndef KYMO_HOST_INPUT_WORD_KINDS_H
#define KYMO_HOST_INPUT_WORD_KINDS_H

#include <stdbool.h>
#include <stddef.h>

/* Such as a commit or a container's id, which has only digits of Base64 but is none. */
bool is_hexadecimal(const char *digits, size_t size);

/* Letters only, and no capital but the first. */
bool is_prose(const char *digits, size_t size);

/* Letters in one case, apart from the first, and then a number. Either may be absent. */
bool is_name_or_number(const char *digits, size_t size);

/* A path, an identifier, a number or a rule that is too long to be Base64 by chance. */
bool is_long_text(const char *digits, size_t size);

/* Few items lack zero bytes, and few words have the digits for them. */
bool has_zero_bytes(const char *digits, size_t size);

#endif
