/* The server's loop, which accepts clients and sends each what is new. */
#ifndef KYMO_PORT_SERVER_LOOP_H
#define KYMO_PORT_SERVER_LOOP_H

#include "server_thread.h"

/* How long clients have for the end of their streams. */
#define KYMO_DRAIN_NS (1000 * KYMO_MS)

/* Zero while the server is to go on. */
struct kymo_end_request {
    uint32_t is_made;
    /* A kymo_ending. */
    uint32_t ending;
};

/* Serves until the request is made and the thread woken. It closes the listener. */
void kymo_serve(int listener, int wakes, const struct kymo_end_request *request);

#endif
