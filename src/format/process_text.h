/* Reading what /proc says of a process, the same way in the library and in the command. */
#ifndef KYMO_FORMAT_PROCESS_TEXT_H
#define KYMO_FORMAT_PROCESS_TEXT_H

#include <stdint.h>

#define KYMO_BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"
#define KYMO_CLOCK_OFFSETS_PATH "/proc/self/timens_offsets"

/* Fields of /proc/PID/stat, counted from 1 as proc(5) does. */
#define KYMO_STAT_STATE 3u
#define KYMO_STAT_START_TIME 22u

/* Where a field after the name begins, or the end of the text. The name may hold anything. */
static inline const char *kymo_stat_field(const char *stat, unsigned field)
{
    const char *at = stat;

    for (const char *next = stat; *next != '\0'; next++)
        at = *next == ')' ? next : at;
    for (unsigned number = 2; number < field && *at != '\0'; at++)
        number += *at == ' ';
    return at;
}

static inline uint64_t kymo_stat_number(const char *stat, unsigned field)
{
    uint64_t value = 0;

    for (const char *at = kymo_stat_field(stat, field); *at >= '0' && *at <= '9'; at++)
        value = value * 10 + (uint64_t)(*at - '0');
    return value;
}

/* The first line is "monotonic", seconds with a sign, and nanoseconds. */
static inline int64_t kymo_parse_clock_offset(const char *text)
{
    int64_t parts[2] = {0, 0};
    int64_t sign = 1;

    for (unsigned part = 0; part < 2 && *text != '\0'; text++) {
        if (*text >= '0' && *text <= '9') {
            parts[part] = parts[part] * 10 + (*text - '0');
            part += text[1] < '0';
        }
        sign = *text == '-' ? -1 : sign;
    }
    return sign * parts[0] * 1000000000 + parts[1];
}

/* Into 16 zeroed bytes. */
static inline void kymo_parse_boot_id(const char *text, uint8_t *id)
{
    for (unsigned digits = 0; digits < 32 && *text != '\0'; text++) {
        if (*text == '-')
            continue;
        id[digits / 2] = (uint8_t)(id[digits / 2] * 16 + (*text & 15) + (*text > '9' ? 9 : 0));
        digits++;
    }
}

#endif
