/* A client of GDB's remote serial protocol, with acknowledgements and in all-stop mode. */
#ifndef KYMO_HOST_INPUT_GDB_REMOTE_H
#define KYMO_HOST_INPUT_GDB_REMOTE_H

#include "host/util/diagnostics.h"

#define GDB_PACKET_MAX 16384u

/* Set the first three fields, and zero the rest. After an error, only gdb_hang_up does anything. */
struct gdb_remote {
    int socket;
    /* A signalfd. A signal ends any wait with an error. */
    int signals;
    struct diagnostics *diagnostics;

    /* The server said, without being asked, that the target has stopped. */
    bool has_announced_stop;
    /* The latest reply, and the start of the console text that came before it. */
    char reply[GDB_PACKET_MAX + 1];
    char console[128];

    uint64_t deadline_ns;
    size_t input_at;
    size_t input_size;
    uint8_t input[4096];
};

/* Sends a request of up to 60 characters, and waits for its reply. */
bool gdb_ask(struct gdb_remote *remote, const char *request);

/* Reads memory with replies of at most `packet_size` characters. */
bool gdb_read_memory(struct gdb_remote *remote, size_t packet_size, uint64_t address, void *bytes,
                     size_t size);

/* Closes the socket, after a last request unless that is NULL. False if it could not be sent. */
bool gdb_hang_up(struct gdb_remote *remote, const char *request);

#endif
