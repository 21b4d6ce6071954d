#include "server_address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define BACKLOG 64

static bool parse_port(const char *text, in_port_t *port)
{
    size_t digits = strspn(text, "0123456789");

    if (digits == 0 || text[digits] != '\0')
        return false;

    unsigned long number = strtoul(text, NULL, 10);

    *port = htons((uint16_t)number);
    return number <= UINT16_MAX;
}

/* No name is looked up: that can take seconds, and loads libraries into the program. */
bool kymo_parse_address(const char *text, union kymo_address *address)
{
    const char *colon = strrchr(text, ':');
    const char *port = colon != NULL ? colon + 1 : text;
    size_t length = colon != NULL ? (size_t)(colon - text) : 0;
    char host[INET6_ADDRSTRLEN + 2] = "";

    if (length >= sizeof host)
        return false;
    memcpy(host, text, length);
    memset(address, 0, sizeof *address);
    if (host[0] == '[' && host[length - 1] == ']') {
        host[length - 1] = '\0';
        address->v6.sin6_family = AF_INET6;
        return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1 &&
               parse_port(port, &address->v6.sin6_port);
    }

    bool is_loopback = length == 0 || strcmp(host, "localhost") == 0;

    address->v4.sin_family = AF_INET;
    return inet_pton(AF_INET, is_loopback ? "127.0.0.1" : host, &address->v4.sin_addr) == 1 &&
           parse_port(port, &address->v4.sin_port);
}

uint16_t kymo_address_port(const union kymo_address *address)
{
    return ntohs(address->any.sa_family == AF_INET6 ? address->v6.sin6_port : address->v4.sin_port);
}

int kymo_listen_at(union kymo_address *address)
{
    bool is_v6 = address->any.sa_family == AF_INET6;
    socklen_t size = is_v6 ? sizeof address->v6 : sizeof address->v4;
    int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (listener < 0)
        return -errno;
    /* A restarted program must not have to wait for its old connections to time out. */
    setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (is_v6)
        setsockopt(listener, IPPROTO_IPV6, IPV6_V6ONLY, &(int){1}, sizeof(int));
    if (bind(listener, &address->any, size) == 0 && listen(listener, BACKLOG) == 0 &&
        getsockname(listener, &address->any, &size) == 0)
        return listener;

    int error = errno;

    close(listener);
    return -error;
}
