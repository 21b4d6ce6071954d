/* Writes packets into the open trace folder, on another thread where that helps. */
#ifndef KYMO_HOST_PACKET_WRITER_H
#define KYMO_HOST_PACKET_WRITER_H

#include "host/util/relay.h"

#include <stdint.h>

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
    /* Partner: write_packet. It only lets the caller stop early. */
    return __atomic_load_n(&writer->error, __ATOMIC_RELAXED) != 0;
}

/* Waits for the writes. Returns 0, or the errno value of one that failed. */
int packet_writer_finish(struct packet_writer *writer);

#endif
