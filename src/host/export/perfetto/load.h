/* A counter of the share of each interval that an executor spent in tasks. */
#ifndef KYMO_HOST_PERFETTO_LOAD_H
#define KYMO_HOST_PERFETTO_LOAD_H

#include "host/export/perfetto/packets.h"
#include "host/model/slice.h"

struct load {
    struct packets *packets;
    uint64_t track;
    struct time_range range;
    uint64_t interval_ns;
    /* The interval that is being summed. */
    uint64_t start_ns;
    double busy_ns;
    /* The counter's value so far, in hundredths of a percent, or -1. */
    long shown;
};

/* A round length that gives 200 to 2,000 intervals. */
uint64_t load_interval(uint64_t duration_ns);

struct load load_begin(struct packets *packets, uint64_t track, struct time_range range,
                       uint64_t interval_ns);

/* In time order. */
void load_add(struct load *load, const struct slice *run);

void load_finish(struct load *load);

#endif
