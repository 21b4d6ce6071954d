/*
 * The peer of examples/http: the same HTTP code on bare edge-triggered epoll, without kymo.
 * It takes every short cut that such a server can: no read that is sure to fail, one buffer for all
 * replies, pread that may block, and time-outs by a sweep once a second.
 */
#include "http.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

#define CLIENTS_MAX 1024
#define BATCH_EVENTS 256
#define PATIENCE_SECONDS 10

struct connection {
    int socket;
    time_t active_at;
    /* The reply under way, and how much of it is sent, head included. */
    struct reply reply;
    size_t sent;
    char head[REPLY_HEAD_MAX];
    struct inbox inbox;
};

enum outcome {
    DONE,
    BLOCKED,
    BROKEN
};

static struct connection *connections[CLIENTS_MAX];
static int folder;

static enum outcome send_reply(struct connection *connection)
{
    static char piece[32768];
    struct reply *reply = &connection->reply;
    size_t total = reply->head_size + (size_t)reply->body_size;

    while (connection->sent < total) {
        size_t sent = connection->sent;
        size_t size = total - sent < sizeof piece ? total - sent : sizeof piece;
        size_t head = sent < reply->head_size ? reply->head_size - sent : 0;

        if (head != 0)
            memcpy(piece, connection->head + sent, head);
        if (size > head && pread(reply->file, piece + head, size - head,
                                 (off_t)(sent + head - reply->head_size)) != (ssize_t)(size - head))
            return BROKEN;

        ssize_t done = send(connection->socket, piece, size, MSG_NOSIGNAL);

        if (done < 0)
            return errno == EAGAIN ? BLOCKED : BROKEN;
        connection->sent += (size_t)done;
    }
    if (reply->file >= 0)
        close(reply->file);
    reply->file = -1;
    return reply->keeps_alive ? DONE : BROKEN;
}

static enum outcome serve(struct connection *connection, bool is_ending)
{
    struct inbox *inbox = &connection->inbox;
    struct request request;
    enum outcome outcome;
    bool is_drained = false;

    while ((outcome = send_reply(connection)) == DONE) {
        while (!take_request(inbox, &request)) {
            if (is_drained)
                return BLOCKED;

            size_t room = sizeof inbox->bytes - inbox->size;
            ssize_t size = recv(connection->socket, inbox->bytes + inbox->size, room, 0);

            if (size <= 0)
                return size < 0 && errno == EAGAIN ? BLOCKED : BROKEN;
            inbox->size += (size_t)size;
            is_drained = (size_t)size < room && !is_ending;
        }
        connection->reply = begin_reply(folder, &request, connection->head);
        connection->sent = 0;
    }
    return outcome;
}

static void end_connection(struct connection *connection)
{
    if (connection->reply.file >= 0)
        close(connection->reply.file);
    close(connection->socket);
    connections[connection->socket] = NULL;
    free(connection);
}

static void accept_clients(int poller, int listener, time_t now)
{
    for (int client; (client = accept4(listener, NULL, NULL, SOCK_NONBLOCK)) >= 0;) {
        struct epoll_event interest = {EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET, {.fd = client}};

        if (client >= CLIENTS_MAX ||
            (connections[client] = calloc(1, sizeof(struct connection))) == NULL ||
            epoll_ctl(poller, EPOLL_CTL_ADD, client, &interest) != 0)
            errx(1, "too many clients");
        connections[client]->socket = client;
        connections[client]->active_at = now;
        connections[client]->reply = (struct reply){.file = -1, .keeps_alive = true};
    }
}

static void end_idle_connections(time_t now)
{
    for (int client = 0; client < CLIENTS_MAX; client++) {
        if (connections[client] != NULL && now - connections[client]->active_at > PATIENCE_SECONDS)
            end_connection(connections[client]);
    }
}

static int open_listener(int poller)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct epoll_event interest = {EPOLLIN, {.fd = listener}};

    if (listener < 0 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, (struct sockaddr *)&address, sizeof address) != 0 ||
        listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0 ||
        epoll_ctl(poller, EPOLL_CTL_ADD, listener, &interest) != 0)
        err(1, "cannot listen");
    printf("http://127.0.0.1:%u/\n", ntohs(address.sin_port));
    fflush(stdout);
    return listener;
}

int main(int count, char **arguments)
{
    if (count != 2 || (folder = open(arguments[1], O_RDONLY | O_DIRECTORY)) < 0)
        errx(2, "usage: epoll_file_server FOLDER");

    int poller = epoll_create1(0);
    int listener = open_listener(poller);

    for (time_t swept_at = 0;;) {
        struct epoll_event events[BATCH_EVENTS];
        int ready = epoll_wait(poller, events, BATCH_EVENTS, 1000);
        time_t now = time(NULL);

        for (int i = 0; i < ready; i++) {
            if (events[i].data.fd == listener) {
                accept_clients(poller, listener, now);
                continue;
            }

            struct connection *connection = connections[events[i].data.fd];

            connection->active_at = now;
            if (serve(connection, events[i].events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) == BROKEN)
                end_connection(connection);
        }
        if (now != swept_at)
            end_idle_connections(now);
        swept_at = now;
    }
}
