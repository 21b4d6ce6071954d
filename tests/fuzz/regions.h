/* What the fuzz targets for regions, images and cores share. */
#ifndef KYMO_TESTS_FUZZ_REGIONS_H
#define KYMO_TESTS_FUZZ_REGIONS_H

#include "cli/command.h"
#include "fuzz.h"

#include <getopt.h>

static inline void report_on(const uint8_t *bytes, size_t size)
{
    char *arguments[] = {"report", as_file(bytes, size), "--stall=1us", "--json"};
    uint8_t sum = 0;

    /* Any byte can change which form it takes. */
    for (size_t i = 0; i < size; i++)
        sum ^= bytes[i];
    optind = 0;
    if (run_command(&report_command, 3 + sum % 2, arguments) == STATUS_USAGE)
        abort();
}

#endif
