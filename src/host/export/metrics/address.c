#include "host/export/metrics/address.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool parse_host(char *host, in_port_t port, union listen_address *address)
{
    size_t length = strlen(host);

    if (host[0] == '[' && host[length - 1] == ']') {
        host[length - 1] = '\0';
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = port};
        return inet_pton(AF_INET6, host + 1, &address->v6.sin6_addr) == 1;
    }

    bool is_loopback = length == 0 || strcmp(host, "localhost") == 0;

    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = port};
    return inet_pton(AF_INET, is_loopback ? "127.0.0.1" : host, &address->v4.sin_addr) == 1;
}

bool parse_listen_address(const char *text, union listen_address *address)
{
    const char *colon = strrchr(text, ':');
    const char *digits = colon != NULL ? colon + 1 : text;
    unsigned long port = strtoul(digits, NULL, 10);

    if (digits[0] == '\0' || digits[strspn(digits, "0123456789")] != '\0' || port > UINT16_MAX)
        return false;

    char *host = format_text("%.*s", colon != NULL ? (int)(colon - text) : 0, text);
    bool is_host = parse_host(host, htons((uint16_t)port), address);

    free(host);
    return is_host;
}

char *listen_address_text(const union listen_address *address)
{
    char host[INET6_ADDRSTRLEN];

    if (address->any.sa_family == AF_INET6)
        return format_text("[%s]:%u",
                           inet_ntop(AF_INET6, &address->v6.sin6_addr, host, sizeof host),
                           ntohs(address->v6.sin6_port));
    return format_text("%s:%u", inet_ntop(AF_INET, &address->v4.sin_addr, host, sizeof host),
                       ntohs(address->v4.sin_port));
}

int listen_at(union listen_address *address, struct diagnostics *diagnostics)
{
    socklen_t size = address->any.sa_family == AF_INET6 ? sizeof address->v6 : sizeof address->v4;
    char *text = listen_address_text(address);
    int listener = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    /* With the option, a restart need not wait for the old connections to time out. */
    if (listener < 0 ||
        setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(listener, &address->any, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, &address->any, &size) != 0) {
        fail_with(diagnostics, "cannot listen on %s: %s", text, strerror(errno));
        if (listener >= 0)
            close(listener);
        listener = -1;
    }
    free(text);
    return listener;
}
