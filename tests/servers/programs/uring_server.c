/* uring_server PORT: answers HTTP from an io_uring loop until SIGTERM. */

#include "http.h"

#include <liburing.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>

enum {
    DESCRIPTORS = 256
};
enum operation {
    ACCEPT,
    RECEIVE,
    SEND,
    STOP
};

static struct io_uring ring;

/* Each descriptor has one operation in flight, so the ring never fills. */
static struct {
    enum operation operation;
    char request[REQUEST_BYTES];
} slots[DESCRIPTORS];

static void queue(enum operation operation, int fd)
{
    struct io_uring_sqe *entry = io_uring_get_sqe(&ring);

    if (fd < 0 || fd >= DESCRIPTORS)
        errx(1, "descriptor %d is out of range", fd);
    if (operation == ACCEPT)
        io_uring_prep_accept(entry, fd, NULL, NULL, 0);
    else if (operation == RECEIVE)
        io_uring_prep_recv(entry, fd, slots[fd].request, REQUEST_BYTES, 0);
    else if (operation == SEND)
        io_uring_prep_send(entry, fd, reply, strlen(reply), MSG_NOSIGNAL);
    else
        io_uring_prep_poll_add(entry, fd, POLLIN);
    slots[fd].operation = operation;
    io_uring_sqe_set_data64(entry, (unsigned)fd);
}

static void complete(int fd, int result)
{
    if (slots[fd].operation == ACCEPT) {
        queue(RECEIVE, result);
        queue(ACCEPT, fd);
    } else if (result <= 0) {
        close(fd);
    } else if (slots[fd].operation == RECEIVE) {
        handle(slots[fd].request);
        queue(SEND, fd);
    } else {
        queue(RECEIVE, fd);
    }
}

int main(int argc, char **argv)
{
    sigset_t signals;

    (void)argc;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    errno = -io_uring_queue_init(DESCRIPTORS, &ring, 0);
    if (errno)
        err(1, "no io_uring");
    queue(STOP, signalfd(-1, &signals, 0));
    queue(ACCEPT, listen_on(argv[1]));
    for (;;) {
        struct io_uring_cqe *done;

        io_uring_submit_and_wait(&ring, 1);
        while (io_uring_peek_cqe(&ring, &done) == 0) {
            if (slots[done->user_data].operation == STOP) {
                io_uring_queue_exit(&ring);
                return 0;
            }
            complete((int)done->user_data, done->res);
            io_uring_cqe_seen(&ring, done);
        }
    }
}
