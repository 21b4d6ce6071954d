/* Accept, connect, read and write. */
#include "cases.h"

#include <sys/un.h>

#define LARGE (16 << 20)
#define ROUNDS 300

static char large[LARGE];

static void accept_and_connect(void)
{
    int listener = listen_on_loopback(0);
    struct call acceptor = {.make = call_accept, .descriptor = listener};
    struct call reader = {.make = call_read, .descriptor = socket(AF_INET, SOCK_STREAM, 0)};
    int result = 0;

    EXPECT(kymo_accept(listener, NULL, NULL, SOON), -ETIMEDOUT);
    begin(&acceptor, 1);
    AWAIT(1, descriptor_waits, 1);
    EXPECT(connect_to(listener, reader.descriptor, NEVER), 0);
    EXPECT(fcntl((int)result_of(&acceptor), F_GETFD), FD_CLOEXEC);
    begin(&reader, 1);
    AWAIT(1, descriptor_waits, 1);
    kymo_cancel(reader.fiber);
    EXPECT(result_of(&reader), -ECANCELED);
    /* A full backlog leaves the client unanswered. */
    for (int i = 0; i < 20 && result == 0; i++)
        result = connect_to(listener, socket(AF_INET, SOCK_STREAM, 0), SOON);
    EXPECT(result, -ETIMEDOUT);

    struct sockaddr loopback = {AF_INET, {0, 0, 127, 0, 0, 1}};
    int deaf = socket(AF_INET, SOCK_STREAM, 0);

    EXPECT(bind(deaf, &loopback, sizeof loopback), 0);
    EXPECT(connect_to(deaf, socket(AF_INET, SOCK_STREAM, 0), NEVER), -ECONNREFUSED);
    EXPECT(kymo_accept(deaf, NULL, NULL, NEVER), -EINVAL);
}

static void unix_backlog(void)
{
    struct sockaddr_un address = {AF_UNIX, "socket"};
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    struct call acceptor = {.make = call_accept, .descriptor = listener};
    int second = socket(AF_UNIX, SOCK_STREAM, 0);

    EXPECT(bind(listener, (struct sockaddr *)&address, sizeof address) | listen(listener, 0), 0);
    EXPECT(connect_to(listener, socket(AF_UNIX, SOCK_STREAM, 0), NEVER), 0);
    EXPECT(connect_to(listener, second, SOON), -ETIMEDOUT);
    begin(&acceptor, 0);
    EXPECT(connect_to(listener, second, NEVER), 0);
    EXPECT(result_of(&acceptor) >= 0, true);
}

static void carry_large(int from, int to, unsigned group)
{
    static char piece[50000];
    struct call writer = {.make = call_write, .descriptor = to, .bytes = large, .size = LARGE};

    begin(&writer, group);
    for (ssize_t done = 0, size; done < LARGE; done += size) {
        EXPECT((size = kymo_read(from, piece, sizeof piece, NEVER)) > 0, true);
        EXPECT(memcmp(piece, large + done, (size_t)size), 0);
    }
    EXPECT(result_of(&writer), LARGE);
}

static void large_and_partial(void)
{
    int ends[2];

    for (int i = 0; i < LARGE; i += 97)
        large[i] = (char)(i % 251);
    EXPECT(pipe(ends), 0);
    carry_large(ends[0], ends[1], 0);
    open_tcp(ends);

    /* It waits on the socket that another group writes to. */
    struct call reader = {.make = call_read, .descriptor = ends[0]};

    begin(&reader, 2);
    carry_large(ends[1], ends[0], 1);
    EXPECT(kymo_write(ends[1], "x", 1, NEVER), 1);
    EXPECT(result_of(&reader), 1);
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);

    ssize_t written = kymo_write(ends[0], large, LARGE, SOON);

    EXPECT(written > 0 && written < LARGE, true);
    EXPECT(kymo_write(ends[0], large, LARGE, SOON), -ETIMEDOUT);
    EXPECT(kymo_read(ends[1], large, LARGE, NEVER), written);
    EXPECT(kymo_close(ends[1]), 0);
    EXPECT(kymo_write(ends[0], "x", 1, NEVER), -EPIPE);
}

static ssize_t send_and_end(struct call *call)
{
    return send(call->descriptor, "last", 4, 0) + shutdown(call->descriptor, SHUT_WR);
}

static ssize_t send_urgent(struct call *call)
{
    return send(call->descriptor, "ab!", 3, MSG_OOB) + send(call->descriptor, "cd", 2, 0);
}

/* After these short reads there is more to read, and no edge will tell of it. */
static void one_edge(void)
{
    char bytes[16];
    int ends[2];

    open_tcp(ends);

    struct call sender = {.make = send_and_end, .descriptor = ends[0]};

    begin(&sender, 0);
    EXPECT(kymo_read(ends[1], bytes, sizeof bytes, NEVER), 4);
    EXPECT(kymo_read(ends[1], bytes, sizeof bytes, NEVER), 0);
    EXPECT(result_of(&sender), 4);
    EXPECT(kymo_write(ends[1], "reply", 5, NEVER), 5);
    EXPECT(kymo_read(ends[0], bytes, sizeof bytes, NEVER), 5);
    open_tcp(ends);
    sender = (struct call){.make = send_urgent, .descriptor = ends[0]};
    begin(&sender, 0);
    EXPECT(kymo_read(ends[1], bytes, sizeof bytes, NEVER), 2);
    EXPECT(kymo_read(ends[1], bytes, sizeof bytes, NEVER), 2);
    EXPECT(result_of(&sender), 5);
}

static void datagrams(void)
{
    struct sockaddr loopback = {AF_INET, {0, 0, 127, 0, 0, 1}};
    int ends[2] = {socket(AF_INET, SOCK_DGRAM, 0), socket(AF_INET, SOCK_DGRAM, 0)};
    struct call early = {.make = call_read, .descriptor = ends[1]};

    begin(&early, 1);
    AWAIT(1, descriptor_waits, 1);
    for (int i = 0; i < 2; i++)
        EXPECT(bind(ends[i], &loopback, sizeof loopback), 0);
    for (int i = 0; i < 2; i++)
        EXPECT(connect_to(ends[i], ends[1 - i], NEVER), 0);
    EXPECT(kymo_write(ends[0], "x", 1, NEVER), 1);
    EXPECT(result_of(&early), 1);
    EXPECT(kymo_read(ends[1], large, LARGE, SOON), -ETIMEDOUT);
    for (size_t size = 0; size < 4; size++)
        EXPECT(kymo_write(ends[0], "abc", size, NEVER), size);
    for (size_t size = 0; size < 4; size++)
        EXPECT(kymo_read(ends[1], large, LARGE, NEVER), size);
}

static void two_readers(void)
{
    int ends[2];

    open_tcp(ends);
    for (unsigned other = 1; other <= 2; other++) {
        struct call first = {.make = call_read, .descriptor = ends[1]};
        struct call second = first;

        begin(&first, 1);
        AWAIT(1, descriptor_waits, 1);
        begin(&second, other);
        AWAIT(other, descriptor_waits, 3 - other);
        EXPECT(kymo_write(ends[0], "xy", 2, NEVER), 2);
        EXPECT(result_of(&first), 1);
        EXPECT(result_of(&second), 1);
    }
}

static ssize_t echo_on_the_move(struct call *call)
{
    unsigned seed = 1;
    char bytes[16];
    ssize_t size;

    while ((size = kymo_read(call->descriptor, bytes, sizeof bytes, NEVER)) > 0) {
        EXPECT(kymo_migrate((unsigned)rand_r(&seed) % 3), 0);
        EXPECT(kymo_write(call->descriptor, bytes, (size_t)size, NEVER), size);
        EXPECT(kymo_migrate((unsigned)rand_r(&seed) % 3), 0);
    }
    return size;
}

static void migration(void)
{
    int ends[2];

    open_tcp(ends);

    struct call echo = {.make = echo_on_the_move, .descriptor = ends[1]};

    begin(&echo, 1);
    for (int round = 0; round < ROUNDS; round++) {
        int back[2];

        EXPECT(kymo_write(ends[0], &round, sizeof round, NEVER), sizeof round);
        EXPECT(kymo_read(ends[0], back, sizeof back, NEVER), sizeof round);
        EXPECT(back[0], round);
    }
    EXPECT(kymo_close(ends[0]), 0);
    EXPECT(result_of(&echo), 0);
}

const struct test_case socket_cases[] = {{"accept_and_connect", accept_and_connect},
                                         {"unix_backlog", unix_backlog},
                                         {"large_and_partial", large_and_partial},
                                         {"one_edge", one_edge},
                                         {"datagrams", datagrams},
                                         {"two_readers", two_readers},
                                         {"migration", migration},
                                         {NULL, NULL}};
