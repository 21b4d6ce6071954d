/* Settings in the environment, as the library, the agent and the command read them. */
#ifndef KYMO_FORMAT_ENVIRONMENT_H
#define KYMO_FORMAT_ENVIRONMENT_H

#include "format/decimal.h"
#include "format/region.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define KYMO_RING_ITEMS_VARIABLE "KYMO_RING_ITEMS"
#define KYMO_CRASH_DUMP_VARIABLE "KYMO_CRASH_DUMP"
#define KYMO_LISTEN_VARIABLE "KYMO_LISTEN"

/* Each takes the value. The first then takes the least and the most. */
#define KYMO_BAD_RING_ITEMS                                                                        \
    KYMO_RING_ITEMS_VARIABLE " is \"%.40s\"; it must be a number from %u to %u"
#define KYMO_BAD_CRASH_DUMP KYMO_CRASH_DUMP_VARIABLE " is \"%.40s\"; it must be base64 or zlib"

#define KYMO_ADDRESS_FORMS                                                                         \
    "PORT, IPV4:PORT, [IPV6]:PORT or localhost:PORT, with a port from 0 to 65535"

/* False unless the text is NULL, empty, or one of the two formats. */
static inline bool kymo_is_crash_dump(const char *text)
{
    return text == NULL || text[0] == '\0' || strcmp(text, "base64") == 0 ||
           strcmp(text, "zlib") == 0;
}

/* Gives 0 for a text that is NULL or empty. False unless it is that, or a number in range. */
static inline bool kymo_parse_ring_items(const char *text, size_t *items)
{
    *items = 0;
    if (text == NULL || text[0] == '\0')
        return true;

    uint64_t value = kymo_take_decimal(&text);

    if (*text != '\0' || value < KYMO_RING_ITEMS_MIN || value > KYMO_RING_ITEMS_MAX)
        return false;
    *items = (size_t)value;
    return true;
}

#endif
