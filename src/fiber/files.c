#include "fiber/files.h"

#include "fiber/file_ring.h"

#include <stdlib.h>

/* What Linux moves in one call at most. */
#define TRANSFER_MAX 0x7ffff000u

struct file_queue {
    /* NULL where there is none. */
    struct file_ring *ring;
    unsigned in_flight;
    /* Fibers that wait for one of the FILE_QUEUE_DEPTH submissions to be free. */
    struct list pending;
};

static struct file_queue *queue_of(struct group *group)
{
    if (group->files == NULL && (group->files = calloc(1, sizeof *group->files)) != NULL)
        group->files->ring = kymo_open_ring(group->epoll);
    return group->files;
}

void kymo_close_files(struct group *group)
{
    if (group->files != NULL && group->files->ring != NULL)
        kymo_close_ring(group->files->ring);
    free(group->files);
    group->files = NULL;
}

void kymo_take_completions(struct group *group)
{
    kymo_reap_ring(group->files->ring);
}

static int await_request(struct file_request *request, unsigned waits)
{
    return park(&request->waiter, KYMO_NO_DEADLINE, waits | KYMO_TASK_FILE_WAIT_FLAG,
                KYMO_REASON_FILE);
}

static int await_ring(struct group *group, struct file_request *request)
{
    /* What is in the page cache is done by now. */
    kymo_take_completions(group);
    if (request->waiter.is_done)
        return request->waiter.result;
    group->pollers++;

    int error = await_request(request, WAITS_CANCELLABLY);

    if (error != 0) {
        kymo_cancel_in_ring(group->files->ring, request);
        /* The kernel may use the buffer until the request completes. */
        await_request(request, 0);
    }
    group->pollers--;
    return error != 0 && request->waiter.result == -EINTR ? error : request->waiter.result;
}

static int use_worker(struct file_request *request)
{
    int error = kymo_give_to_worker(request);

    if (error != 0)
        return error;
    if ((error = await_request(request, WAITS_CANCELLABLY)) != 0) {
        if (kymo_dequeue_request(request))
            return error;
        await_request(request, 0);
    }
    return request->waiter.result;
}

static int carry_out(struct group *group, struct file_request *request)
{
    if (group->files->ring != NULL && kymo_give_to_ring(group->files->ring, request)) {
        int result = await_ring(group, request);

        /* A ring may heed O_NONBLOCK on a regular file, which pread and pwrite never do. */
        if (result != -EAGAIN)
            return result;
        request->waiter.is_done = false;
    }
    return use_worker(request);
}

/* The queue is only this thread's, so it needs no lock. */
static int acquire_submission(struct file_queue *queue, struct kymo_fiber *fiber)
{
    struct waiter self = {.fiber = fiber};

    if (queue->in_flight < FILE_QUEUE_DEPTH) {
        queue->in_flight++;
        return 0;
    }
    list_append(&queue->pending, &self.link);

    int result = park(&self, KYMO_NO_DEADLINE,
                      WAITS_CANCELLABLY | KYMO_TASK_FILE_WAIT_FLAG | KYMO_TASK_FILE_PENDING_FLAG,
                      KYMO_REASON_FILE_QUEUE);

    if (self.link.previous == NULL)
        return 0;
    list_remove(&queue->pending, &self.link);
    return result;
}

static void release_submission(struct file_queue *queue)
{
    struct waiter *next = claim_waiter(&queue->pending);

    if (next != NULL)
        kymo_wake(next);
    else
        queue->in_flight--;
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

    if (result != 0 || (result = acquire_submission(queue, self)) != 0)
        return result;
    result = is_cancel_pending(self) ? -ECANCELED : carry_out(self->group, &request);
    release_submission(queue);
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
