/* A standard error that never blocks: lines are queued, and a thread writes them. */
#include "host/run/launch.h"

#include "host/util/memory.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define BEHIND_BYTES (16u << 10)
#define TIMEOUT_SECONDS 1

/* A line is written in one call if possible, so that the command's output does not split it. */
struct line {
    struct line *next;
    size_t size;
    size_t written;
    char text[];
};

static struct {
    /* The real `stderr`, while it is replaced. */
    FILE *original;
    pthread_t writer;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    /* A line stays in the queue until it is written. */
    struct line *first;
    struct line *last;
    size_t bytes;
    bool is_closing;
} console = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

static ssize_t queue_line(void *unused, const char *text, size_t size)
{
    struct line *line = allocate(1, sizeof *line + size);

    (void)unused;
    line->size = size;
    memcpy(line->text, text, size);
    pthread_mutex_lock(&console.lock);
    *(console.first != NULL ? &console.last->next : &console.first) = line;
    console.last = line;
    console.bytes += size;
    pthread_cond_broadcast(&console.changed);
    pthread_mutex_unlock(&console.lock);
    return (ssize_t)size;
}

/* The command shares the descriptor, and may have made it non-blocking. */
static void write_line(struct line *line)
{
    while (line->written < line->size) {
        ssize_t size = write(STDERR_FILENO, line->text + line->written, line->size - line->written);

        if (size >= 0)
            line->written += (size_t)size;
        else if (errno == EAGAIN)
            poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, -1);
        else if (errno != EINTR)
            return;
    }
}

static void *write_lines(void *unused)
{
    pthread_mutex_lock(&console.lock);
    while (console.first != NULL || !console.is_closing) {
        struct line *line = console.first;

        if (line == NULL) {
            pthread_cond_wait(&console.changed, &console.lock);
            continue;
        }
        pthread_mutex_unlock(&console.lock);
        write_line(line);
        pthread_mutex_lock(&console.lock);
        console.first = line->next;
        console.bytes -= line->size;
        free(line);
        pthread_cond_broadcast(&console.changed);
    }
    pthread_mutex_unlock(&console.lock);
    return unused;
}

void console_open(void)
{
    FILE *queue =
        require_memory(fopencookie(NULL, "w", (cookie_io_functions_t){.write = queue_line}));

    if (pthread_create(&console.writer, NULL, write_lines, NULL) != 0) {
        fclose(queue);
        return;
    }
    setvbuf(queue, NULL, _IOLBF, 0);
    console.original = stderr;
    stderr = queue;
    atexit(console_close);
}

bool console_is_behind(void)
{
    pthread_mutex_lock(&console.lock);

    bool is_behind = console.bytes > BEHIND_BYTES;

    pthread_mutex_unlock(&console.lock);
    return is_behind;
}

/* The writer thread is blocked on the first line, and will end with this process. */
static void leave_rest_to_child(void)
{
    sigset_t signals;

    /* A supervisor that is stopping the service would delay its restart for the child. */
    sigpending(&signals);
    if (sigismember(&signals, SIGTERM) || sigismember(&signals, SIGINT) ||
        sigismember(&signals, SIGQUIT) || fork() != 0)
        return;
    sigemptyset(&signals);
    sigprocmask(SIG_SETMASK, &signals, NULL);
    for (struct line *line = console.first; line != NULL; line = line->next)
        write_line(line);
    _exit(0);
}

void console_close(void)
{
    struct timespec deadline;
    int error = 0;

    if (console.original == NULL)
        return;
    stderr = console.original;
    console.original = NULL;
    pthread_mutex_lock(&console.lock);
    console.is_closing = true;
    pthread_cond_broadcast(&console.changed);
    while (console.first != NULL && error == 0) {
        clock_gettime(CLOCK_MONOTONIC, &deadline);
        deadline.tv_sec += TIMEOUT_SECONDS;
        error = pthread_cond_clockwait(&console.changed, &console.lock, CLOCK_MONOTONIC, &deadline);
    }
    /* The lock stays held here, so that the writer thread takes no further line. */
    if (console.first != NULL) {
        leave_rest_to_child();
        return;
    }
    pthread_mutex_unlock(&console.lock);
    pthread_join(console.writer, NULL);
}
