#include "host/input/word_kinds.h"

#include <string.h>

#define HASH_SIZE_MIN 32u
#define LONG_TEXT_MIN 16u

/* In half bits. Random digits reach it less than once in 10,000 words. */
#define TEXT_EVIDENCE 24

static size_t count_between(const char *digits, size_t size, char first, char last)
{
    size_t count = 0;

    for (size_t i = 0; i < size; i++)
        count += digits[i] >= first && digits[i] <= last;
    return count;
}

bool is_hexadecimal(const char *digits, size_t size)
{
    if (size < HASH_SIZE_MIN)
        return false;

    size_t decimal = count_between(digits, size, '0', '9');

    /* A run of zero bytes is all capital A. */
    return decimal + count_between(digits, size, 'a', 'f') == size ||
           (decimal + count_between(digits, size, 'A', 'F') == size && decimal >= size / 4);
}

bool is_prose(const char *digits, size_t size)
{
    return size == 0 ||
           count_between(digits, size, 'a', 'z') + count_between(digits, 1, 'A', 'Z') == size;
}

bool is_name_or_number(const char *digits, size_t size)
{
    while (size > 0 && digits[size - 1] >= '0' && digits[size - 1] <= '9')
        size--;
    return is_prose(digits, size) ||
           (count_between(digits, size, 'A', 'Z') == size && !has_zero_bytes(digits, size));
}

/* How much likelier a character is in text than in Base64. */
static int evidence_of(char digit)
{
    if (digit >= 'a' && digit <= 'z')
        return strchr("etaoinsrlcd", digit) != NULL ? 3 : 0;
    return digit == '/' ? 0 : digit >= '0' && digit <= '9' ? -3 : -4;
}

bool is_long_text(const char *digits, size_t size)
{
    long evidence = 0;

    if (size < LONG_TEXT_MIN)
        return false;

    size_t prefix = digits[0] == '0' && digits[1] == 'x' ? 2 : 0;

    if (count_between(digits, size, '0', '9') == size || prefix != 0) {
        return prefix / 2 + count_between(digits, size, '0', '9') +
                   count_between(digits, size, 'a', 'f') + count_between(digits, size, 'A', 'F') ==
               size;
    }
    for (size_t i = 0; i < size; i++)
        evidence += evidence_of(digits[i]);
    return evidence >= TEXT_EVIDENCE ||
           (digits[0] != 'A' && count_between(digits, size, digits[0], digits[0]) == size);
}

bool has_zero_bytes(const char *digits, size_t size)
{
    return memmem(digits, size, "AA", 2) != NULL;
}
