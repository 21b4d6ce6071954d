/* An options struct begins with its size, and a caller may have a newer one than the library. */
#ifndef KYMO_FORMAT_OPTION_SIZE_H
#define KYMO_FORMAT_OPTION_SIZE_H

#include <stdbool.h>
#include <stddef.h>

#define KYMO_OPTIONS_SIZE_MAX 4096u

/* Whether it has the `known` bytes, and leaves all past them at their defaults. */
static inline bool kymo_are_known_options(const void *options, size_t size, size_t known)
{
    if (size < known || size > KYMO_OPTIONS_SIZE_MAX)
        return false;
    while (known < size && ((const unsigned char *)options)[known] == 0)
        known++;
    return known == size;
}

#endif
