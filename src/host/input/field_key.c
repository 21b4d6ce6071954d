#include "host/input/field_key.h"

#include <ctype.h>
#include <string.h>

struct field_key key_before(const char *line, const struct word *word)
{
    struct field_key key = {0};
    const char *start = word->digits;

    if (start == line || start[-1] != '"')
        return key;
    while (start > line && strchr("\": =", start[-1]) != NULL)
        start--;

    const char *name_end = start;

    while (start > line && (isalnum((unsigned char)start[-1]) || start[-1] == '_'))
        start--;
    if (start != name_end && (size_t)(word->digits - start) <= sizeof key.text) {
        key.size = (size_t)(word->digits - start);
        memcpy(key.text, start, key.size);
    }
    return key;
}

bool has_key(const char *line, const struct word *word, const struct field_key *key)
{
    struct field_key own = key_before(line, word);

    return own.size == key->size && memcmp(own.text, key->text, key->size) == 0;
}

bool fills_value(const struct word *word, const char *end)
{
    const char *next = word->digits + word->size;

    while (next < end && *next == '=')
        next++;
    return next < end && *next == '"';
}
