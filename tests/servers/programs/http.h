/* What the C servers share. They take each read for one request, which holds on loopback. */

#pragma once

#include <arpa/inet.h>
#include <err.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

enum {
    STALL_US = 100000,
    REQUEST_BYTES = 1024
};

static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

static int listen_on(const char *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons(atoi(port)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);

    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 128))
        err(1, "cannot listen on port %s", port);
    return listener;
}

static long long now_us(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000LL + now.tv_nsec / 1000;
}

__attribute__((noinline)) static void block_in_handler(void)
{
    usleep(STALL_US);
}

__attribute__((noinline)) static void compute_in_handler(void)
{
    for (long long end = now_us() + STALL_US; now_us() < end;)
        continue;
}

static bool starts_with(const char *request, const char *start)
{
    return strncmp(request, start, strlen(start)) == 0;
}

static void handle(const char *request)
{
    if (starts_with(request, "GET /block "))
        block_in_handler();
    else if (starts_with(request, "GET /compute "))
        compute_in_handler();
}
