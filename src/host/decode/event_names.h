/* The INI file of names for events, as RTEMS's converter takes it. */
#ifndef KYMO_HOST_EVENT_NAMES_H
#define KYMO_HOST_EVENT_NAMES_H

#include "host/decode/recording.h"

#include <stdio.h>

struct event_names {
    /* NULL where the file gives none. */
    char *of_number[KYMO_EVENT_COUNT];
};

/* An error names the line, but not the file. Free the names either way. */
bool read_event_names(struct event_names *names, const char *path, struct diagnostics *diagnostics);
void event_names_free(struct event_names *names);

void apply_event_names(const struct event_names *names, struct recording *recording);

/* A file with the standard name of every event in version 10. */
void print_default_names(FILE *out);

#endif
