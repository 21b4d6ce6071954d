#include "host/export/ctf/packet_writer.h"

#include "host/export/ctf/trace_folder.h"

#include <stdlib.h>

static void write_packet(struct packet_writer *writer, const struct packet *packet)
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
        write_packet(writer, &writer->packets[slot]);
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
        write_packet(writer, &packet);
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
