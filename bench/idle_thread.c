/*
 * Linked into the epoll server, this gives the floor for any server with a second thread, as one on
 * fibers has. The kernel then counts references to files, and libc makes calls cancellable.
 */
#include <err.h>
#include <pthread.h>
#include <unistd.h>

static void *do_nothing(void *unused)
{
    pause();
    return unused;
}

__attribute__((constructor)) static void start_idle_thread(void)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, do_nothing, NULL) != 0)
        errx(1, "cannot start a thread");
}
