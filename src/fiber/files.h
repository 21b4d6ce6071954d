/* File operations: on a group's io_uring, or where that is forbidden, on worker threads. */
#ifndef KYMO_FIBER_FILES_H
#define KYMO_FIBER_FILES_H

#include "fiber/waiting.h"

/* The most requests that one group has submitted at a time. */
#define FILE_QUEUE_DEPTH 64u

enum file_operation {
    FILE_READ,
    FILE_WRITE,
    FILE_SYNC
};

/* It is on its fiber's stack, and the fiber does not return until the waiter is done. */
struct file_request {
    struct waiter waiter;
    enum file_operation operation;
    int file;
    void *bytes;
    uint32_t size;
    int64_t offset;
};

/* These two are for the group's thread. */
void kymo_take_completions(struct group *group);
void kymo_close_files(struct group *group);

/* Does the operation on the calling thread. Returns a count or a negative error. */
int kymo_perform_request(const struct file_request *request);

/* Returns 0, or -EAGAIN if there is no worker and none can be started. */
int kymo_give_to_worker(struct file_request *request);

/* Takes a request off the workers' queue. False if a worker has begun it. */
bool kymo_dequeue_request(struct file_request *request);

/* Call it once no fiber is left. */
void kymo_stop_file_workers(void);

#endif
