/* Decodes one processor's items into events with times, a batch at a time. */
#ifndef KYMO_HOST_DECODE_CPU_STREAM_H
#define KYMO_HOST_DECODE_CPU_STREAM_H

#include "host/decode/lean_events.h"
#include "host/decode/timestamps.h"

#define CPU_BATCH_EVENTS 1024u

struct cpu_stream {
    struct item_cursor cursor;
    struct timestamper timestamper;
    /* Its count of items goes down as they are read. */
    struct interval interval;
    /* Since the start of the interval. It is negative only while the counter has stepped back. */
    int64_t ticks;
    uint32_t last_time;
    uint64_t last_ns;
    /* Events with any of these traits are left out. */
    unsigned unwanted_traits;
    unsigned batch_traits;
    bool in_span;
    bool has_ended;
    struct lean_core lean;
    /* No event in this batch or a later one concerns another processor before this time. */
    uint64_t local_until_ns;
    /* The part of `events` that the user has yet to take. */
    const struct event *next;
    const struct event *end;
    struct event events[CPU_BATCH_EVENTS];
};

/* `cpu` must start as zeros. Warnings go to the reader's diagnostics. */
void cpu_stream_init(struct cpu_stream *cpu, const struct recording *recording, uint32_t processor,
                     struct item_reader *reader, unsigned unwanted_traits);

/* Continues a live stream that had run out, once its processor's index holds the next extents. */
void cpu_stream_resume(struct cpu_stream *cpu);

/* Decodes the next batch, and returns its size, which is 0 at the end. Times never go back. */
size_t cpu_stream_fill(struct cpu_stream *cpu);

#endif
