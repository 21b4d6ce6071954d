#include "connections.h"

#include "http.h"

#include <kymo/fiber.h>

#include <errno.h>
#include <sys/uio.h>
#include <unistd.h>

#define PIECE_SIZE 32768
#define SHORTAGE_PAUSE_NS 10000000u
#define LINGER_NS 1000000000u

static struct site site;

/* One deadline for all of it, so that a client gains nothing by sending a byte now and then. */
static bool receive_request(int client, struct inbox *inbox, struct request *request)
{
    uint64_t deadline = kymo_deadline_in(site.patience_ns);

    while (!take_request(inbox, request)) {
        ssize_t size = kymo_read(client, inbox->bytes + inbox->size,
                                 sizeof inbox->bytes - inbox->size, deadline);

        if (size <= 0)
            return false;
        inbox->size += (size_t)size;
    }
    return true;
}

/* What is in the page cache is cheapest to take at once. The rest suspends only this fiber. */
static ssize_t read_file(int file, char *bytes, size_t size, int64_t offset)
{
    static _Thread_local bool is_unsupported;

    if (!is_unsupported) {
        ssize_t got = preadv2(file, &(struct iovec){bytes, size}, 1, offset, RWF_NOWAIT);

        if (got > 0)
            return got;
        is_unsupported = got < 0 && errno == EOPNOTSUPP;
    }
    return kymo_file_read(file, bytes, size, offset);
}

/* `piece` begins with the head, so that a small file leaves in the same write. */
static bool send_pieces(int client, const struct reply *reply, char piece[PIECE_SIZE])
{
    int64_t offset = 0;

    for (size_t size = reply->head_size; size != 0 || offset < reply->body_size; size = 0) {
        size_t left = (size_t)(reply->body_size - offset);
        size_t room = PIECE_SIZE - size;

        if (left != 0) {
            ssize_t got = read_file(reply->file, piece + size, left < room ? left : room, offset);

            if (got <= 0)
                return false;
            offset += got;
            size += (size_t)got;
        }
        if (kymo_write(client, piece, size, kymo_deadline_in(site.patience_ns)) != (ssize_t)size)
            return false;
    }
    return true;
}

/* Returns whether the connection goes on. */
static bool send_reply(int client, const struct request *request)
{
    char piece[PIECE_SIZE];
    struct reply reply = begin_reply(site.folder, request, piece);
    bool is_sent = send_pieces(client, &reply, piece);

    if (reply.file >= 0)
        close(reply.file);
    return is_sent && reply.keeps_alive;
}

/* Closing with bytes unread resets the connection, which can cost the client its last reply. */
static void linger(int client, struct inbox *inbox)
{
    uint64_t deadline = kymo_deadline_in(LINGER_NS);

    shutdown(client, SHUT_WR);
    while (kymo_read(client, inbox->bytes, sizeof inbox->bytes, deadline) > 0 &&
           kymo_deadline_in(0) < deadline)
        continue;
}

static void serve_connection(void *argument)
{
    int client = (int)(intptr_t)argument;
    struct request request;
    struct inbox inbox;

    inbox.size = 0;
    while (receive_request(client, &inbox, &request)) {
        /* A shutdown ends the wait for a request, but lets a reply finish. */
        kymo_allow_cancel(false);
        if (!send_reply(client, &request) || kymo_is_cancelled()) {
            linger(client, &inbox);
            break;
        }
        kymo_allow_cancel(true);
    }
    kymo_close(client);
}

static void accept_connections(void *unused)
{
    struct kymo_fiber_options options = {.size = sizeof options, .name = "connection"};
    int client;

    (void)unused;
    for (unsigned turn = 0;
         (client = kymo_accept(site.listener, NULL, NULL, KYMO_NO_DEADLINE)) != -ECANCELED;
         turn++) {
        options.group = KYMO_IN_GROUP(turn % site.groups);
        /* Out of descriptors, clients wait in the backlog until some connection ends. */
        if (client < 0)
            kymo_sleep(SHORTAGE_PAUSE_NS);
        else if (kymo_spawn(NULL, &options, serve_connection, (void *)(intptr_t)client) != 0)
            kymo_close(client);
    }
    kymo_close(site.listener);
}

int start_serving(const struct site *served)
{
    struct kymo_fiber_options options = {.size = sizeof options, .name = "acceptor"};

    site = *served;
    return kymo_spawn(NULL, &options, accept_connections, NULL);
}
