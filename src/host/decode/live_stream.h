/*
 * Decodes a stream while it arrives, from any carrier. Both passes are those of a whole stream, and
 * pause where the bytes end. Bytes are let go once they are events, so memory stays flat.
 */
#ifndef KYMO_HOST_LIVE_STREAM_H
#define KYMO_HOST_LIVE_STREAM_H

#include "host/decode/framing.h"
#include "host/decode/live_merge.h"

struct live_stream {
    struct diagnostics *diagnostics;
    /* All that has arrived, at its own offset, with a hole where it is done with. */
    struct blob bytes;
    uint64_t framed;
    uint64_t forgotten;
    /* As in struct source. */
    bool is_from_line;
    /* NULL until the header has come. */
    struct recording *recording;
    struct item_reader reader;
    struct framing framing;
    /* Has the results of the latest step. */
    struct live_merge merge;
    /* The rest cannot be read, and the diagnostics say why. */
    bool is_over;
};

void live_stream_init(struct live_stream *stream, struct diagnostics *diagnostics);
void live_stream_add(struct live_stream *stream, const uint8_t *bytes, size_t size);

/* Decodes what it can. Call it several times a second, as some events wait for time to pass. */
void live_stream_step(struct live_stream *stream, uint64_t wall_ns, bool is_last);

void live_stream_free(struct live_stream *stream);

#endif
