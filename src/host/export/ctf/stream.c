#include "host/export/ctf/stream.h"

#include "host/export/ctf/trace_folder.h"

#include <stdlib.h>

static void append_packet(struct packet_writer *writer, const struct packet *packet)
{
    if (!packet_writer_failed(writer))
        __atomic_store_n(&writer->error,
                         trace_folder_append(packet->stream, packet->bytes, packet->size),
                         __ATOMIC_RELAXED);
}

static void *run_helper(void *argument)
{
    struct packet_writer *writer = argument;

    for (size_t slot; relay_next_full(&writer->relay, &slot); relay_emptied(&writer->relay))
        append_packet(writer, &writer->packets[slot]);
    return NULL;
}

void packet_writer_init(struct packet_writer *writer, size_t packet_room)
{
    *writer = (struct packet_writer){.packet_room = packet_room};
    writer->has_helper = relay_start(&writer->relay, run_helper, writer);
}

uint8_t *packet_writer_put(struct packet_writer *writer, struct packet packet)
{
    size_t slot;

    if (!writer->has_helper) {
        append_packet(writer, &packet);
        return packet.bytes;
    }
    relay_next_empty(&writer->relay, &slot);

    uint8_t *spare = writer->packets[slot].bytes;

    writer->packets[slot] = packet;
    relay_filled(&writer->relay);
    return spare != NULL ? spare : allocate(writer->packet_room, 1);
}

int packet_writer_finish(struct packet_writer *writer)
{
    if (writer->has_helper)
        relay_finish(&writer->relay);
    for (size_t slot = 0; slot < RELAY_SLOTS; slot++)
        free(writer->packets[slot].bytes);
    return writer->error;
}

/* The magic and UUID, the stream's class and instance, six counts and times, and the processor. */
#define PACKET_HEADER_SIZE (sizeof CTF_PACKET_START - 1 + 4 + 8 + 6 * sizeof(uint64_t) + 4)

static void write_packet(struct ctf_stream *stream)
{
    size_t size = (size_t)(stream->next - stream->packet);
    uint8_t *out = mempcpy(stream->packet, CTF_PACKET_START, sizeof CTF_PACKET_START - 1);

    out = ctf_put_64(ctf_put_32(out, 0), stream->cpu);
    out = ctf_put_64(ctf_put_64(out, stream->begin_ns), stream->last_ns);
    out = ctf_put_64(ctf_put_64(out, size * 8), size * 8);
    out = ctf_put_64(ctf_put_64(out, stream->packets++), stream->discarded);
    ctf_put_32(out, stream->cpu);
    stream->packet =
        packet_writer_put(stream->writer, (struct packet){stream->packet, size, stream->cpu});
}

void ctf_stream_next_packet(struct ctf_stream *stream, uint64_t ns)
{
    if (stream->packet != NULL)
        write_packet(stream);
    else
        stream->packet = allocate(stream->writer->packet_room, 1);
    stream->next = stream->packet + PACKET_HEADER_SIZE;
    stream->limit = stream->packet + stream->writer->packet_room - CTF_EVENT_MAX;
    stream->begin_ns = stream->last_ns = ns;
}

void ctf_stream_discard(struct ctf_stream *stream, uint64_t ns, uint64_t count)
{
    /* Readers subtract the previous packet's count, so the first packet must report no loss. */
    if (stream->packet == NULL)
        ctf_stream_next_packet(stream, ns);
    ctf_stream_next_packet(stream, ns);
    /* Readers take the largest number to mean unknown. */
    stream->discarded +=
        count < INT64_MAX - stream->discarded ? count : INT64_MAX - stream->discarded;
    /* Readers extend a loss to the end of the packet that reports it, so that one stays empty. */
    ctf_stream_next_packet(stream, ns);
}

void ctf_stream_close(struct ctf_stream *stream)
{
    if (stream->packet != NULL)
        write_packet(stream);
    free(stream->packet);
}
