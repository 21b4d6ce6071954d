/*
 * An epoll server with one slow handler. It listens on loopback and prints its port. Each request
 * is one byte that picks a handler. After 'q' it saves its recording and exits.
 */
#include <kymo/kymo.h>

#include <arpa/inet.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

struct handler {
    char request;
    const char *name;
    void (*serve)(int client);
};

static void serve_status(int client)
{
    send(client, "+", 1, MSG_NOSIGNAL);
}

static void serve_export(int client)
{
    usleep(80000); /* The mistake: a blocking call, while every other client waits. */
    send(client, "+", 1, MSG_NOSIGNAL);
}

static const struct handler handlers[] = {
    {'s', "status", serve_status},
    {'e', "export_report", serve_export},
};

#define HANDLERS (sizeof handlers / sizeof handlers[0])

static void watch(int poller, int descriptor)
{
    struct epoll_event interest = {.events = EPOLLIN, .data.fd = descriptor};

    epoll_ctl(poller, EPOLL_CTL_ADD, descriptor, &interest);
}

static int listen_on_loopback(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) != 0 ||
        listen(listener, 64) != 0 || getsockname(listener, (struct sockaddr *)&address, &size) != 0)
        return -1;
    printf("%u\n", ntohs(address.sin_port));
    fflush(stdout);
    return listener;
}

/* Returns false when told to quit. */
static bool serve(kymo_executor *loop, int client)
{
    char request = 0;

    if (recv(client, &request, 1, 0) != 1)
        close(client);
    for (size_t i = 0; i < HANDLERS; i++) {
        if (handlers[i].request == request) {
            kymo_on_run_begin(loop, (uintptr_t)&handlers[i]);
            handlers[i].serve(client);
            kymo_on_run_end(loop, (uintptr_t)&handlers[i]);
        }
    }
    return request != 'q';
}

int main(int argc, char **argv)
{
    int poller = epoll_create1(0);
    int listener = listen_on_loopback();

    if (poller < 0 || listener < 0 || kymo_start(NULL) != 0) {
        fputs("server: cannot start\n", stderr);
        return 1;
    }

    /* A task id is any word. Here it is the handler's address, and a node gives it its name. */
    kymo_executor *loop = kymo_executor_open("main loop");

    for (size_t i = 0; i < HANDLERS; i++)
        kymo_node_adopt(kymo_node_open(handlers[i].name), (uintptr_t)&handlers[i]);

    watch(poller, listener);
    for (bool running = true; running;) {
        struct epoll_event ready[64];

        kymo_on_idle(loop);

        int count = epoll_wait(poller, ready, 64, -1);

        kymo_on_pass(loop);
        for (int i = 0; i < count; i++) {
            if (ready[i].data.fd == listener)
                watch(poller, accept(listener, NULL, NULL));
            else if (!serve(loop, ready[i].data.fd))
                running = false;
        }
    }

    const char *path = argc > 1 ? argv[1] : "server.kymo";
    int error = kymo_save(path);

    if (error != 0)
        fprintf(stderr, "server: cannot save %s: %s\n", path, strerror(-error));
    return error != 0;
}
