/* The key of a quoted value in a structured log, as in "MESSAGE": "..." or msg="...". */
#ifndef KYMO_HOST_INPUT_FIELD_KEY_H
#define KYMO_HOST_INPUT_FIELD_KEY_H

#include "host/input/base64.h"

struct field_key {
    /* From the key's first letter to the opening quote. Zero if there is none. */
    size_t size;
    char text[64];
};

/* In each, `line` is the text that holds the word, and ends at `end`. */
struct field_key key_before(const char *line, const struct word *word);
bool has_key(const char *line, const struct word *word, const struct field_key *key);

/* Whether only padding is between the word and a closing quote. */
bool fills_value(const struct word *word, const char *end);

#endif
