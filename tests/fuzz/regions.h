/* What the fuzz targets for regions, images and cores share. */
#ifndef KYMO_TESTS_FUZZ_REGIONS_H
#define KYMO_TESTS_FUZZ_REGIONS_H

#include "cli/command.h"
#include "fuzz.h"

#include <getopt.h>

/* A report can take a hundred times as long as the rest, so only some inputs get that far. */
#define INPUTS_PER_REPORT 8u

static inline void report_on(const uint8_t *bytes, size_t size)
{
    char *arguments[] = {"report", as_file(bytes, size), "--stall=1us", "--json"};
    struct diagnostics diagnostics = {0};
    struct source source;
    size_t choice = 0;

    /* Any byte can change the choice. */
    for (size_t i = 0; i < size; i++)
        choice = (choice * 31 + bytes[i]) % 251;
    if (choice % INPUTS_PER_REPORT != 0) {
        source_open(&source, arguments[1], &(struct source_choice){0}, &diagnostics);
        source_close(&source);
        diagnostics_free(&diagnostics);
        return;
    }
    optind = 0;
    if (run_command(&report_command, choice / INPUTS_PER_REPORT % 2 ? 4 : 3, arguments) ==
        STATUS_USAGE)
        abort();
}

#endif
