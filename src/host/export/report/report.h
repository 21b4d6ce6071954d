/* The report on a chain of sessions, after analyse_processes. */
#ifndef KYMO_HOST_REPORT_H
#define KYMO_HOST_REPORT_H

#include "host/export/open_runs.h"

#include <stdio.h>

void write_text_report(const struct session *session, FILE *out);
void write_json_report(const struct session *session, FILE *out);

/* The same with lists of bounded size, and `rows_left_out` for those that were cut. */
void write_short_json_report(const struct session *session, size_t list_bytes_max, FILE *file);

/* What the recording is of, as in the text report's first line. The caller frees it. */
char *report_title(const struct session *session);

/* Parts of the text report. Each prints nothing if there were none. */
void print_delays(const struct session *first, FILE *out);
void print_executors(const struct session *first, FILE *out);

/* Likewise: how one process ended, and what came just before. */
void print_ending(const struct session *session, FILE *out);
void print_last_events(const struct session *session, FILE *out);

/* It crashed, was killed or reset, or had a fatal error other than an exit with code 0. */
bool is_death(const struct session *session);

/* How firmware's recording ends, as docs/commands.md lists the words. */
const char *firmware_state(const struct session *session);

struct named_stack {
    /* Innermost first. */
    LIST(char *) frames;
    bool is_whole;
};

struct named_stack name_fatal_stack(const struct session *session);
void named_stack_free(struct named_stack *stack);

#endif
