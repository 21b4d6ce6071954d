#include "format/shared_memory.h"

#ifndef kymo_load_64

uint64_t kymo_load_64(const volatile uint64_t *source)
{
    uint64_t value;

    do
        value = *source;
    while (value != *source);
    return value;
}

#endif
