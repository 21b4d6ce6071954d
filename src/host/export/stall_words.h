/* Stalls' causes and stacks in words. The caller frees each text that is not const. */
#ifndef KYMO_HOST_STALL_WORDS_H
#define KYMO_HOST_STALL_WORDS_H

#include "host/sampler/watcher.h"

/* "computing", "blocked", "descheduled" or "unknown". */
const char *cause_word(enum stall_cause cause);

/* "blocked in read" */
char *cause_text(const struct explanation *why);

/* The cause and the most telling frames: "blocked in read, at load (db.c:88) < serve < main". */
char *explanation_text(const struct explanation *why);

/* One line with no newline, safe for a terminal: who, how long, why and where. */
char *stall_line(const struct seen_stall *stall);

#endif
