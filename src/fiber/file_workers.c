/* Threads that do file operations where there is no io_uring. They are started as needed. */
#include "fiber/files.h"

#include <unistd.h>

#define WORKERS_MAX 64u

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    struct list requests;
    unsigned queued;
    unsigned idle;
    unsigned count;
    bool is_stopping;
    pthread_t threads[WORKERS_MAX];
} workers = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_work = PTHREAD_COND_INITIALIZER};

static ssize_t try_request(const struct file_request *request)
{
    bool has_offset = request->offset >= 0;

    if (request->operation == FILE_SYNC)
        return fsync(request->file);
    if (request->operation == FILE_READ)
        return has_offset ? pread(request->file, request->bytes, request->size, request->offset)
                          : read(request->file, request->bytes, request->size);
    return has_offset ? pwrite(request->file, request->bytes, request->size, request->offset)
                      : write(request->file, request->bytes, request->size);
}

int kymo_perform_request(const struct file_request *request)
{
    ssize_t result;

    while ((result = try_request(request)) < 0 && errno == EINTR)
        continue;
    return result >= 0 ? (int)result : -errno;
}

static void *work(void *unused)
{
    pthread_setname_np(pthread_self(), "kymo files");
    pthread_mutex_lock(&workers.lock);
    while (!workers.is_stopping) {
        struct waiter *waiter = claim_waiter(&workers.requests);

        if (waiter == NULL) {
            workers.idle++;
            pthread_cond_wait(&workers.has_work, &workers.lock);
            workers.idle--;
            continue;
        }
        workers.queued--;
        pthread_mutex_unlock(&workers.lock);
        waiter->result = kymo_perform_request(OWNER_OF(waiter, struct file_request, waiter));
        kymo_wake(waiter);
        pthread_mutex_lock(&workers.lock);
    }
    pthread_mutex_unlock(&workers.lock);
    return unused;
}

int kymo_give_to_worker(struct file_request *request)
{
    pthread_mutex_lock(&workers.lock);
    if (workers.queued >= workers.idle && workers.count < WORKERS_MAX)
        workers.count += kymo_start_helper_thread(&workers.threads[workers.count], work) == 0;

    bool has_worker = workers.count != 0;

    if (has_worker) {
        list_append(&workers.requests, &request->waiter.link);
        workers.queued++;
        pthread_cond_signal(&workers.has_work);
    }
    pthread_mutex_unlock(&workers.lock);
    return has_worker ? 0 : -EAGAIN;
}

bool kymo_dequeue_request(struct file_request *request)
{
    pthread_mutex_lock(&workers.lock);

    bool is_queued = request->waiter.link.previous != NULL;

    if (is_queued) {
        list_remove(&workers.requests, &request->waiter.link);
        workers.queued--;
    }
    pthread_mutex_unlock(&workers.lock);
    return is_queued;
}

void kymo_stop_file_workers(void)
{
    pthread_mutex_lock(&workers.lock);
    workers.is_stopping = true;
    pthread_cond_broadcast(&workers.has_work);
    pthread_mutex_unlock(&workers.lock);
    while (workers.count > 0)
        pthread_join(workers.threads[--workers.count], NULL);
    workers.is_stopping = false;
}
