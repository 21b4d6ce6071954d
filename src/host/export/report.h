/* The report on a chain of subjects, after analyse_processes. */
#ifndef KYMO_HOST_REPORT_H
#define KYMO_HOST_REPORT_H

#include "host/export/subject.h"

#include <stdio.h>

void write_text_report(const struct subject *subject, FILE *out);
void write_json_report(const struct subject *subject, FILE *out);

/* Parts of the text report. Each prints nothing if there were none. */
void print_delays(const struct subject *first, FILE *out);
void print_executors(const struct subject *first, FILE *out);

/* Likewise: how one process ended, and what came just before. */
void print_ending(const struct subject *subject, FILE *out);

/* It was killed at a time that nothing tells, so a run that was open may have lasted far longer. */
bool is_death_undated(const struct subject *subject);

/* How firmware's recording ends, as docs/commands.md lists the words. */
const char *firmware_state(const struct subject *subject);

/* In firmware or a program with fibers, the node that an event wakes; else NULL. */
const char *woken_name(const struct subject *subject, const struct event *event);

struct named_stack {
    /* Innermost first. */
    LIST(char *) frames;
    bool is_whole;
};

struct named_stack name_fatal_stack(const struct subject *subject);
void named_stack_free(struct named_stack *stack);

#endif
