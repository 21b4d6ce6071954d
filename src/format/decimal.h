/* Numbers as text, with nothing that a signal handler may not call. */
#ifndef KYMO_FORMAT_DECIMAL_H
#define KYMO_FORMAT_DECIMAL_H

#include <stdint.h>

#define KYMO_DECIMAL_SIZE 21u

/* Like stpcpy: writes the digits and a zero, and returns where the zero is. */
static inline char *kymo_put_decimal(char *out, uint64_t number)
{
    uint64_t unit = 1;

    while (number / unit >= 10)
        unit *= 10;
    for (; unit > 0; unit /= 10)
        *out++ = (char)('0' + number / unit % 10);
    *out = '\0';
    return out;
}

/* Reads the digits at `*text`, and moves that past them. Too large a number gives UINT64_MAX. */
static inline uint64_t kymo_take_decimal(const char **text)
{
    uint64_t value = 0;

    for (; **text >= '0' && **text <= '9'; ++*text)
        value = value < UINT64_MAX / 10 ? value * 10 + (uint64_t)(**text - '0') : UINT64_MAX;
    return value;
}

#endif
