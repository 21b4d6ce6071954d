/* The LTTng-UST peer: a tracepoint with one word of data, as a kymo event has. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER kymo_bench

#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "lttng_provider.h"

#if !defined(KYMO_BENCH_LTTNG_PROVIDER_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define KYMO_BENCH_LTTNG_PROVIDER_H

#include <lttng/tracepoint.h>
#include <stdint.h>

LTTNG_UST_TRACEPOINT_EVENT(kymo_bench, word, LTTNG_UST_TP_ARGS(uint64_t, data),
                           LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(uint64_t, data, data)))

#endif

#include <lttng/tracepoint-event.h>
