/* Reading what /proc says of a process, the same way in the library and in the command. */
#ifndef KYMO_FORMAT_PROCESS_TEXT_H
#define KYMO_FORMAT_PROCESS_TEXT_H

#include "format/decimal.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KYMO_BOOT_ID_PATH "/proc/sys/kernel/random/boot_id"
#define KYMO_OWN_STATUS_PATH "/proc/thread-self/status"
#define KYMO_CLOCK_OFFSETS_PATH "/proc/self/timens_offsets"

/* Fields of /proc/PID/stat, counted from 1 as proc(5) does. */
#define KYMO_STAT_STATE 3u
#define KYMO_STAT_PARENT 4u
#define KYMO_STAT_START_TIME 22u
#define KYMO_STAT_CODE_START 26u
#define KYMO_STAT_CODE_END 27u
#define KYMO_STAT_STACK_START 28u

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
    return kymo_take_decimal(&(const char *){kymo_stat_field(stat, field)});
}

/* A number that exec changes, as it moves the code or the stack. Zero if the reader may not know.
 */
static inline uint64_t kymo_program_mark(const char *stat)
{
    return kymo_stat_number(stat, KYMO_STAT_STACK_START) *
           ((kymo_stat_number(stat, KYMO_STAT_CODE_START) * 31 +
             kymo_stat_number(stat, KYMO_STAT_CODE_END)) |
            1);
}

/* What follows `label` in a line of a status file, or NULL if the line has another label. */
static inline const char *kymo_status_value(const char *line, const char *label)
{
    for (; *label != '\0'; line++, label++) {
        if (*line != *label)
            return NULL;
    }
    return line;
}

/*
 * Takes each line of a status file in turn, and leaves the number of seccomp filters in `*count`.
 * Before Linux 5.9 the file tells only whether there is any, which counts as one.
 */
static inline void kymo_count_filters(const char *line, uint64_t *count)
{
    const char *value = kymo_status_value(line, "Seccomp:\t");

    if (value != NULL)
        *count = *value != '0';
    else if ((value = kymo_status_value(line, "Seccomp_filters:\t")) != NULL)
        *count = kymo_take_decimal(&value);
}

/* What a time namespace adds to two clocks, in nanoseconds. */
struct kymo_clock_offsets {
    int64_t monotonic;
    int64_t boot;
};

/* Each of the two lines has a clock's name, seconds with a sign, and nanoseconds. */
static inline struct kymo_clock_offsets kymo_parse_clock_offsets(const char *text)
{
    int64_t parts[4] = {0};
    int64_t signs[4] = {1, 1, 1, 1};

    for (unsigned part = 0; part < 4 && *text != '\0'; text++) {
        signs[part] = *text == '-' ? -1 : signs[part];
        if (*text >= '0' && *text <= '9') {
            parts[part] = parts[part] * 10 + (*text - '0');
            part += text[1] < '0';
        }
    }
    return (struct kymo_clock_offsets){signs[0] * parts[0] * 1000000000 + parts[1],
                                       signs[2] * parts[2] * 1000000000 + parts[3]};
}

/*
 * A process's start in hundredths of a second, or 0 if the text is empty. The kernel shifts it by
 * the offsets of whoever reads it, which this takes out again.
 */
static inline uint64_t kymo_start_time(const char *stat, struct kymo_clock_offsets of_reader)
{
    const uint64_t tick_ns = 10000000;
    uint64_t ns = kymo_stat_number(stat, KYMO_STAT_START_TIME) * tick_ns - (uint64_t)of_reader.boot;

    return *stat == '\0' ? 0 : (int64_t)ns < (int64_t)tick_ns ? 1 : ns / tick_ns;
}

/* An offset can round a start time to the tick before. */
static inline bool kymo_is_same_start(uint64_t one, uint64_t other)
{
    return one != 0 && other != 0 && one - other + 1 <= 2;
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
