/* For a build with no liburing: no ring opens, so the worker threads do every file operation. */
#include "fiber/file_ring.h"

struct file_ring *kymo_open_ring(int epoll)
{
    (void)epoll;
    return NULL;
}

void kymo_close_ring(struct file_ring *ring)
{
    (void)ring;
}

bool kymo_give_to_ring(struct file_ring *ring, struct file_request *request)
{
    (void)ring, (void)request;
    return false;
}

void kymo_cancel_in_ring(struct file_ring *ring, struct file_request *request)
{
    (void)ring, (void)request;
}

void kymo_reap_ring(struct file_ring *ring)
{
    (void)ring;
}
