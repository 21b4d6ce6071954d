#include "fiber/file_ring.h"

#include "fiber/poller.h"

#include <liburing.h>
#include <stdlib.h>

struct file_ring {
    struct io_uring queues;
};

struct file_ring *kymo_open_ring(int epoll)
{
    struct epoll_event completed = {EPOLLIN, {.u64 = FILE_RING_EVENT}};
    struct file_ring *ring = malloc(sizeof *ring);

    /* There is room for a cancel of each request. */
    if (ring == NULL || io_uring_queue_init(2 * FILE_QUEUE_DEPTH, &ring->queues, 0) != 0) {
        free(ring);
        return NULL;
    }
    /* IORING_OP_READ and IORING_OP_WRITE came in the same Linux release as this feature. */
    if ((ring->queues.features & IORING_FEAT_RW_CUR_POS) != 0 &&
        epoll_ctl(epoll, EPOLL_CTL_ADD, ring->queues.ring_fd, &completed) == 0)
        return ring;
    kymo_close_ring(ring);
    return NULL;
}

void kymo_close_ring(struct file_ring *ring)
{
    io_uring_queue_exit(&ring->queues);
    free(ring);
}

static bool submit(struct file_ring *ring, struct io_uring_sqe *entry, struct waiter *waiter)
{
    io_uring_sqe_set_data(entry, waiter);
    io_uring_submit(&ring->queues);
    if (io_uring_sq_ready(&ring->queues) == 0)
        return true;
    /* An entry that the kernel did not take stays in the ring, so it must do nothing. */
    io_uring_prep_nop(entry);
    io_uring_sqe_set_data(entry, NULL);
    return false;
}

bool kymo_give_to_ring(struct file_ring *ring, struct file_request *request)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring->queues);

    if (entry == NULL)
        return false;
    if (request->operation == FILE_SYNC)
        io_uring_prep_fsync(entry, request->file, 0);
    else
        io_uring_prep_rw(request->operation == FILE_READ ? IORING_OP_READ : IORING_OP_WRITE, entry,
                         request->file, request->bytes, request->size, (uint64_t)request->offset);
    return submit(ring, entry, &request->waiter);
}

void kymo_cancel_in_ring(struct file_ring *ring, struct file_request *request)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring->queues);

    if (entry != NULL) {
        io_uring_prep_cancel(entry, &request->waiter, 0);
        submit(ring, entry, NULL);
    }
}

void kymo_reap_ring(struct file_ring *ring)
{
    for (struct io_uring_cqe *completion; io_uring_peek_cqe(&ring->queues, &completion) == 0;) {
        struct waiter *waiter = io_uring_cqe_get_data(completion);

        if (waiter != NULL) {
            waiter->result = completion->res;
            /*
             * Most requests complete at once, while their fiber is still running and needs no
             * waking.
             */
            if (waiter->fiber == current_fiber())
                waiter->is_done = true;
            else
                kymo_wake(waiter);
        }
        io_uring_cqe_seen(&ring->queues, completion);
    }
}
