/* Serves the metrics over HTTP. */
#ifndef KYMO_HOST_EXPORT_METRICS_SERVER_H
#define KYMO_HOST_EXPORT_METRICS_SERVER_H

#include "host/util/diagnostics.h"

#include <netinet/in.h>

union listen_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

/* PORT, :PORT, localhost:PORT, IPV4:PORT or [IPV6]:PORT. The first three mean 127.0.0.1. */
bool parse_listen_address(const char *text, union listen_address *address);

/* The caller frees the result. */
char *listen_address_text(const union listen_address *address);

/* Returns a listening socket, or -1. A port of 0 becomes the one that it got. */
int listen_at(union listen_address *address, struct diagnostics *diagnostics);

/* Says on standard error where it listens, and returns at SIGINT or SIGTERM. */
void serve_metrics(union listen_address address, struct diagnostics *diagnostics);

#endif
