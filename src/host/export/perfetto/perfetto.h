/* A trace for ui.perfetto.dev and Perfetto's trace processor. */
#ifndef KYMO_HOST_PERFETTO_H
#define KYMO_HOST_PERFETTO_H

#include "host/export/output.h"
#include "host/profile/session.h"

#include <stdio.h>

/* Call analyse_processes_in_time_order first. Returns false on any error, including a write's. */
bool write_perfetto(const struct session *first, FILE *out) __attribute__((nonnull));

is_own_test is_own_perfetto_trace;

#endif
