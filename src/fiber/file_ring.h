/* A group's io_uring. Only its thread uses it, and only file_ring.c knows of liburing. */
#ifndef KYMO_FIBER_FILE_RING_H
#define KYMO_FIBER_FILE_RING_H

#include "fiber/files.h"

struct file_ring;

/* Its completions come to `epoll` as FILE_RING_EVENT. NULL where there can be no ring. */
struct file_ring *kymo_open_ring(int epoll);
void kymo_close_ring(struct file_ring *ring);

/* False if the kernel did not take it. */
bool kymo_give_to_ring(struct file_ring *ring, struct file_request *request);

/* The request still completes, perhaps sooner and with -ECANCELED or -EINTR. */
void kymo_cancel_in_ring(struct file_ring *ring, struct file_request *request);

/* Wakes the waiters of all requests that are complete. */
void kymo_reap_ring(struct file_ring *ring);

#endif
