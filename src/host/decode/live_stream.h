/*
 * Decodes a stream while it arrives. Both passes are the same as for a file, but pause where the
 * bytes end. Bytes are released once they are decoded, so memory stays flat.
 */
#ifndef KYMO_HOST_DECODE_LIVE_STREAM_H
#define KYMO_HOST_DECODE_LIVE_STREAM_H

#include "host/decode/framing.h"

/* Past this many bytes, items stop waiting for an anchor, and a header for its end. */
#define LIVE_BYTES_MAX (UINT64_C(16) << 20)

struct live_merge {
    /* The results of the latest step. */
    LIST(struct event) events;
    struct progress progress;

    /* One for each processor. */
    struct live_cpu *cpus;
    /* How far the stream had got at each recent step, oldest first. */
    LIST(struct time_sample) samples;
    uint64_t last_ns;
};

struct live_stream {
    struct diagnostics *diagnostics;
    /* All that has arrived, at its own offset. The file has a hole up to `released`. */
    struct blob bytes;
    uint64_t framed;
    uint64_t released;
    /* As in struct source. */
    bool is_from_line;
    /* NULL until the header has come. */
    struct recording *recording;
    struct item_reader reader;
    struct framing framing;
    struct live_merge merge;
    /* The rest cannot be read, and the diagnostics say why. */
    bool is_over;
};

void live_stream_init(struct live_stream *stream, struct diagnostics *diagnostics);
void live_stream_add(struct live_stream *stream, const uint8_t *bytes, size_t size);

/* Decodes what it can. Call it several times a second, as some events wait for time to pass. */
void live_stream_step(struct live_stream *stream, uint64_t wall_ns, bool is_last);
void live_stream_free(struct live_stream *stream);

/* live_merge.c has the second pass. A step returns the offset of the first byte still needed. */
void live_merge_init(struct live_stream *stream);
uint64_t live_merge_step(struct live_stream *stream, uint64_t wall_ns, bool is_last);
void live_merge_free(struct live_stream *stream);

#endif
