#include "server_client.h"

#include <kymo/fetch.h>

#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What a client that does not read may hold of the kernel's memory, which counts as the program's.
 */
#define UNSENT_MAX (1 << 20)

/* A machine that loses power closes nothing. Probes notice that after about a minute. */
#define PROBE_SECONDS 10
#define PROBES 5

/* Once the server is told to end, it sends at most this many times the region's size in events. */
#define LAST_REGIONS 2u

#define CLIENT_SIZE (sizeof(struct kymo_client) + KYMO_CURSOR_SIZE_MAX)

static void set_option(int socket, int level, int name, int value)
{
    setsockopt(socket, level, name, &value, sizeof value);
}

struct kymo_client *kymo_client_open(int socket)
{
    /* Not from the heap, whose lock a thread that waits for the server to end may hold. */
    struct kymo_client *client =
        mmap(NULL, CLIENT_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (client == MAP_FAILED) {
        close(socket);
        return NULL;
    }
    madvise(client, CLIENT_SIZE, MADV_DONTFORK);
    client->socket = socket;
    if (kymo_cursor_init(client->cursor, KYMO_CURSOR_SIZE_MAX) == NULL) {
        kymo_client_close(client, true);
        return NULL;
    }
    set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
    set_option(socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, UNSENT_MAX);
    set_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, PROBE_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, PROBE_SECONDS);
    set_option(socket, IPPROTO_TCP, TCP_KEEPCNT, PROBES);
    set_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
    return client;
}

void kymo_client_lift_limit(const struct kymo_client *client)
{
    set_option(client->socket, IPPROTO_TCP, TCP_NOTSENT_LOWAT, INT_MAX);
}

void kymo_client_close(struct kymo_client *client, bool resets)
{
    if (resets) {
        setsockopt(client->socket, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    } else {
        /* The protocol has no input, but to close with some unread would reset the connection. */
        syscall(SYS_recvfrom, client->socket, NULL, INT_MAX, MSG_TRUNC | MSG_DONTWAIT, NULL, NULL);
    }
    close(client->socket);
    munmap(client, CLIENT_SIZE);
}

static struct kymo_cursor *cursor_of(struct kymo_client *client)
{
    return (struct kymo_cursor *)client->cursor;
}

/* Fills the buffer with a block of the totals, or with an empty block if `totals` is NULL. */
static ptrdiff_t take_block(struct kymo_client *client, const struct kymo_region_view *totals)
{
    struct kymo_stream_writer *writer = &cursor_of(client)->writer;

    writer->next = client->buffer;
    writer->end = client->buffer + sizeof client->buffer;
    if (totals != NULL)
        kymo_stream_totals(totals, cursor_of(client));
    else
        kymo_stream_put(writer, KYMO_EVENT_PROCESSOR, 0);
    kymo_stream_sync(writer);
    return writer->next - client->buffer;
}

static ptrdiff_t take_events(struct kymo_client *client)
{
    ptrdiff_t size = kymo_fetch(cursor_of(client), client->buffer, sizeof client->buffer);

    client->is_behind = size > (ptrdiff_t)sizeof client->buffer / 2;
    /* Only sending tells a client that has gone from one that closed its half. */
    if (size == 0 && client->needs_probe)
        size = take_block(client, NULL);
    client->needs_probe = false;
    return size;
}

static ptrdiff_t take_rest(struct kymo_client *client, const struct kymo_region_view *totals)
{
    ptrdiff_t size = 0;

    if (!client->is_drained) {
        size = take_events(client);
        client->last_bytes += size > 0 ? (uint64_t)size : 0;
        client->is_drained = !client->is_behind || client->last_bytes > LAST_REGIONS * totals->size;
    }
    if (size == 0 && totals->header != NULL)
        size = take_block(client, totals);
    client->is_behind = true;
    return size != 0 ? size : -1;
}

ptrdiff_t kymo_client_serve(struct kymo_client *client, const struct kymo_region_view *totals,
                            uint64_t now_ns)
{
    ptrdiff_t fetched = 0;

    if (client->sent == client->filled) {
        fetched = totals != NULL ? take_rest(client, totals) : take_events(client);
        if (fetched <= 0)
            return fetched < 0 ? -1 : 0;
        client->sent = 0;
        client->filled = (size_t)fetched;
    }

    ssize_t sent = send(client->socket, client->buffer + client->sent,
                        client->filled - client->sent, MSG_NOSIGNAL | MSG_DONTWAIT);

    if (sent < 0 && errno != EAGAIN && errno != EINTR)
        return -1;
    client->sent += sent > 0 ? (size_t)sent : 0;
    if (client->sent == client->filled)
        client->blocked_since_ns = 0;
    else if (sent > 0 || client->blocked_since_ns == 0)
        client->blocked_since_ns = now_ns;
    return fetched;
}
