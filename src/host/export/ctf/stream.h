/* Encodes CTF streams as metadata.c declares them. A helper thread writes the packets. */
#ifndef KYMO_HOST_EXPORT_CTF_STREAM_H
#define KYMO_HOST_EXPORT_CTF_STREAM_H

#include "format/stream.h"
#include "host/util/relay.h"

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct packet {
    uint8_t *bytes;
    size_t size;
    uint32_t stream;
};

struct packet_writer {
    /* The size of every buffer. */
    size_t packet_room;
    bool has_helper;
    struct relay relay;
    struct packet packets[RELAY_SLOTS];
    /* The errno value of the first write that failed. */
    int error;
};

void packet_writer_init(struct packet_writer *writer, size_t packet_room);

/* Takes over the packet's buffer, and returns another. */
uint8_t *packet_writer_put(struct packet_writer *writer, struct packet packet);

static inline bool packet_writer_failed(const struct packet_writer *writer)
{
    /* Partner: append_packet. This only lets the caller stop early. */
    return __atomic_load_n(&writer->error, __ATOMIC_RELAXED) != 0;
}

/* Waits for the writes. Returns 0, or the errno value of one that failed. */
int packet_writer_finish(struct packet_writer *writer);

/* Events from the stream keep their numbers; these come after. */
enum {
    CTF_SCHED_SWITCH = KYMO_EVENT_COUNT,
    CTF_IRQ_HANDLER_ENTRY,
    CTF_IRQ_HANDLER_EXIT,
    CTF_PROCESS,
    CTF_SCHED_WAKING,
    CTF_EVENT_KINDS
};

#define CTF_LONG_HEADER 0xffffu
#define CTF_TEXT_MAX 1024u

/* The most that one event takes. */
#define CTF_EVENT_MAX (14u + CTF_TEXT_MAX + 1u)

struct ctf_stream {
    /* Where the next event goes, and the last place where one is sure to fit. NULL at first. */
    uint8_t *next;
    uint8_t *limit;
    uint64_t last_ns;
    uint8_t *packet;
    struct packet_writer *writer;
    uint64_t begin_ns;
    uint64_t packets;
    uint64_t discarded;
    uint32_t cpu;
};

/* Writes out the packet, if one is open, and opens the next at `ns`. */
void ctf_stream_next_packet(struct ctf_stream *stream, uint64_t ns);

/* Tells readers of a loss between the latest event and `ns`. */
void ctf_stream_discard(struct ctf_stream *stream, uint64_t ns, uint64_t count);

/* Writes out the rest and frees the stream. */
void ctf_stream_close(struct ctf_stream *stream);

static inline uint8_t *ctf_put_16(uint8_t *out, uint16_t value)
{
    return mempcpy(out, &(uint16_t){htole16(value)}, sizeof value);
}

static inline uint8_t *ctf_put_32(uint8_t *out, uint32_t value)
{
    return mempcpy(out, &(uint32_t){htole32(value)}, sizeof value);
}

static inline uint8_t *ctf_put_64(uint8_t *out, uint64_t value)
{
    return mempcpy(out, &(uint64_t){htole64(value)}, sizeof value);
}

/* Writes an event's header. The caller adds its fields there, and sets `next` to their end. */
static inline uint8_t *ctf_begin_event(struct ctf_stream *stream, unsigned kind, uint64_t ns)
{
    if (__builtin_expect(stream->next >= stream->limit, false))
        ctf_stream_next_packet(stream, ns);

    uint64_t gap = ns - stream->last_ns;

    stream->last_ns = ns;
    if (__builtin_expect(gap <= UINT32_MAX, true))
        return ctf_put_32(ctf_put_16(stream->next, (uint16_t)kind), (uint32_t)ns);
    return ctf_put_64(ctf_put_32(ctf_put_16(stream->next, CTF_LONG_HEADER), kind), ns);
}

#endif
