/* Serving the metrics over HTTP. */
#ifndef KYMO_HOST_METRICS_SERVER_H
#define KYMO_HOST_METRICS_SERVER_H

#include "host/export/metrics/address.h"

/* Says on standard error where it listens, and returns at SIGINT or SIGTERM. */
void serve_metrics(union listen_address address, struct diagnostics *diagnostics);

#endif
