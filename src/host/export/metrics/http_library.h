/*
 * libmicrohttpd, which is loaded only to serve. With GnuTLS and all that this needs, it would
 * double the time that every command takes to start.
 */
#ifndef KYMO_HOST_EXPORT_METRICS_HTTP_LIBRARY_H
#define KYMO_HOST_EXPORT_METRICS_HTTP_LIBRARY_H

#include "host/util/diagnostics.h"

#include <microhttpd.h>

#define EACH_HTTP_CALL(apply)                                                                      \
    apply(start_daemon) apply(stop_daemon) apply(get_connection_info)                              \
        apply(create_response_from_buffer) apply(add_response_header) apply(queue_response)        \
            apply(destroy_response)

struct http_library {
#define DECLARE_CALL(name) __typeof__(MHD_##name) *name;
    EACH_HTTP_CALL(DECLARE_CALL)
#undef DECLARE_CALL
};

bool load_http_library(struct http_library *library, struct diagnostics *diagnostics);

#endif
