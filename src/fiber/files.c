#include "fiber/files.h"

#include "fiber/poller.h"

#include <liburing.h>
#include <stdlib.h>

/* The most that one group has submitted at a time. The ring has room for a cancel of each besides.
 */
#define PLACES 64u

/* What Linux moves in one call at most. */
#define TRANSFER_MAX 0x7ffff000u

struct file_queue {
    bool has_ring;
    unsigned places_taken;
    /* Fibers that wait for a place. */
    struct list pending;
    struct io_uring ring;
};

static bool open_ring(const struct group *group, struct io_uring *ring)
{
    struct epoll_event completed = {EPOLLIN, {.u64 = FILE_RING_EVENT}};

    if (io_uring_queue_init(2 * PLACES, ring, 0) != 0)
        return false;
    /* Plain reads and writes came in the same release as this. */
    if ((ring->features & IORING_FEAT_RW_CUR_POS) != 0 &&
        epoll_ctl(group->epoll, EPOLL_CTL_ADD, ring->ring_fd, &completed) == 0)
        return true;
    io_uring_queue_exit(ring);
    return false;
}

static struct file_queue *queue_of(struct group *group)
{
    if (group->files == NULL && (group->files = calloc(1, sizeof *group->files)) != NULL)
        group->files->has_ring = open_ring(group, &group->files->ring);
    return group->files;
}

void kymo_close_files(struct group *group)
{
    if (group->files != NULL && group->files->has_ring)
        io_uring_queue_exit(&group->files->ring);
    free(group->files);
    group->files = NULL;
}

void kymo_take_completions(struct group *group)
{
    struct io_uring *ring = &group->files->ring;

    for (struct io_uring_cqe *completion; io_uring_peek_cqe(ring, &completion) == 0;) {
        struct waiter *waiter = io_uring_cqe_get_data(completion);

        if (waiter != NULL) {
            waiter->result = completion->res;
            kymo_wake(waiter);
        }
        io_uring_cqe_seen(ring, completion);
    }
}

/* An entry that the kernel did not take stays in the ring, so it is turned into one that does
 * nothing. */
static int submit(struct io_uring *ring, struct io_uring_sqe *entry, struct waiter *waiter)
{
    io_uring_sqe_set_data(entry, waiter);

    int result = io_uring_submit(ring);

    if (io_uring_sq_ready(ring) == 0)
        return 0;
    io_uring_prep_nop(entry);
    io_uring_sqe_set_data(entry, NULL);
    return result < 0 ? result : -EAGAIN;
}

static int give_to_ring(struct io_uring *ring, struct file_request *request)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);

    if (entry == NULL)
        return -EAGAIN;
    if (request->operation == FILE_SYNC)
        io_uring_prep_fsync(entry, request->file, 0);
    else
        io_uring_prep_rw(request->operation == FILE_READ ? IORING_OP_READ : IORING_OP_WRITE, entry,
                         request->file, request->bytes, request->size, (uint64_t)request->offset);
    return submit(ring, entry, &request->waiter);
}

static void cancel_in_ring(struct io_uring *ring, struct file_request *request)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(ring);

    if (entry != NULL) {
        io_uring_prep_cancel(entry, &request->waiter, 0);
        submit(ring, entry, NULL);
    }
}

static int carry_out(struct group *group, struct file_request *request)
{
    struct io_uring *ring = &group->files->ring;
    bool is_in_ring = group->files->has_ring && give_to_ring(ring, request) == 0;
    int result = is_in_ring ? 0 : kymo_give_to_worker(request);

    if (result != 0)
        return result;
    /* What is in the page cache is done by now. */
    if (is_in_ring)
        kymo_take_completions(group);
    group->pollers += is_in_ring;
    result = park(&request->waiter, KYMO_NO_DEADLINE, WAITS_CANCELLABLY | KYMO_TASK_FILE_WAIT,
                  KYMO_REASON_FILE);
    if (result != 0) {
        if (is_in_ring)
            cancel_in_ring(ring, request);
        else if (kymo_take_back(request))
            return result;
        /* Its buffer is the kernel's until then. */
        park(&request->waiter, KYMO_NO_DEADLINE, KYMO_TASK_FILE_WAIT, KYMO_REASON_FILE);
    }
    group->pollers -= is_in_ring;
    return result != 0 && request->waiter.result == -EINTR ? result : request->waiter.result;
}

/* The queue is only this thread's, so it needs no lock. */
static int take_place(struct file_queue *queue, struct kymo_fiber *fiber)
{
    struct waiter self = {.fiber = fiber};

    if (queue->places_taken < PLACES) {
        queue->places_taken++;
        return 0;
    }
    list_append(&queue->pending, &self.link);

    int result = park(&self, KYMO_NO_DEADLINE,
                      WAITS_CANCELLABLY | KYMO_TASK_FILE_WAIT | KYMO_TASK_FILE_PENDING,
                      KYMO_REASON_FILE_QUEUE);

    if (self.link.previous == NULL)
        return 0;
    list_remove(&queue->pending, &self.link);
    return result;
}

static void pass_place_on(struct file_queue *queue)
{
    struct waiter *next = claim_waiter(&queue->pending);

    if (next != NULL)
        kymo_wake(next);
    else
        queue->places_taken--;
}

static int operate(enum file_operation operation, int file, void *bytes, size_t size,
                   int64_t offset)
{
    struct kymo_fiber *self = current_fiber();
    struct file_request request = {{.fiber = self},
                                   operation,
                                   file,
                                   bytes,
                                   size < TRANSFER_MAX ? (uint32_t)size : TRANSFER_MAX,
                                   offset};

    if (offset < -1)
        return -EINVAL;
    if (self == NULL)
        return kymo_perform_request(&request);

    struct file_queue *queue = queue_of(self->group);
    int result = queue != NULL ? begin_call(self) : -ENOMEM;

    if (result != 0 || (result = take_place(queue, self)) != 0)
        return result;
    result = should_give_up(self) ? -ECANCELED : carry_out(self->group, &request);
    pass_place_on(queue);
    return result;
}

ssize_t kymo_file_read(int file, void *buffer, size_t size, int64_t offset)
{
    return operate(FILE_READ, file, buffer, size, offset);
}

ssize_t kymo_file_write(int file, const void *bytes, size_t size, int64_t offset)
{
    return operate(FILE_WRITE, file, (void *)bytes, size, offset);
}

int kymo_file_sync(int file)
{
    return operate(FILE_SYNC, file, NULL, 0, 0);
}
