#include "host/input/connect.h"

#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

#define CONNECT_TIMEOUT_MS 10000

/* A target that loses power never closes its socket. Keepalive probes notice that in about 30 s. */
#define PROBE_SECONDS 5
#define PROBES 5

bool split_address(char *text, const char **host, const char **port)
{
    size_t length = strlen(text);

    if (length > 0 && text[length - 1] == '/')
        text[length - 1] = '\0';

    char *end = text[0] == '[' ? strchr(text, ']') : text + strcspn(text, ":");

    if (end == NULL)
        return false;
    *host = text + (text[0] == '[');
    if (text[0] == '[')
        *end++ = '\0';
    if (*end != ':' && *end != '\0')
        return false;
    *port = *end == ':' ? end + 1 : "1234";
    *end = '\0';

    unsigned long number = strtoul(*port, NULL, 10);

    return **host != '\0' && (*port)[strspn(*port, "0123456789")] == '\0' && number >= 1 &&
           number <= UINT16_MAX;
}

static void keep_alive(int connection)
{
    setsockopt(connection, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(connection, IPPROTO_TCP, TCP_KEEPIDLE, &(int){PROBE_SECONDS}, sizeof(int));
    setsockopt(connection, IPPROTO_TCP, TCP_KEEPINTVL, &(int){PROBE_SECONDS}, sizeof(int));
    setsockopt(connection, IPPROTO_TCP, TCP_KEEPCNT, &(int){PROBES}, sizeof(int));
}

/* Returns the socket, or -1 with errno set. */
static int try_address(const struct addrinfo *address)
{
    int connection = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

    if (connection < 0)
        return -1;

    int error = connect(connection, address->ai_addr, address->ai_addrlen) == 0 ? 0 : errno;

    if (error == EINPROGRESS) {
        error = ETIMEDOUT;
        if (poll(&(struct pollfd){connection, POLLOUT, 0}, 1, CONNECT_TIMEOUT_MS) == 1)
            getsockopt(connection, SOL_SOCKET, SO_ERROR, &error, &(socklen_t){sizeof error});
    }
    /* A quick server may have sent all that it has and gone, and that can still be read. */
    if (error == 0 || error == ECONNRESET || error == EPIPE) {
        keep_alive(connection);
        return connection;
    }
    close(connection);
    errno = error;
    return -1;
}

int connect_to_server(const char *address, struct diagnostics *diagnostics)
{
    char *text = format_text("%s", address);
    const struct addrinfo wanted = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    const char *host;
    const char *port;
    int connection = -1;
    int status;

    if (!split_address(text, &host, &port)) {
        fail_with(diagnostics, "not an address; write tcp://HOST:PORT or tcp://[IPV6]:PORT, or the "
                               "same with gdb://, with a "
                               "port from 1 to 65535");
    } else if ((status = getaddrinfo(host, port, &wanted, &found)) != 0) {
        fail_with(diagnostics, "cannot find the host: %s", gai_strerror(status));
    } else {
        for (const struct addrinfo *next = found; next != NULL && connection < 0;
             next = next->ai_next)
            connection = try_address(next);
        if (connection < 0)
            fail_with(diagnostics, "cannot connect: %s", strerror(errno));
        freeaddrinfo(found);
    }
    free(text);
    return connection;
}

int open_serial_device(const char *path)
{
    struct stat status;
    struct termios settings;
    /* Without O_NONBLOCK it would wait for a carrier, which three wires do not have. */
    int device = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISCHR(status.st_mode)
                     ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)
                     : -1;

    if (device < 0)
        return -1;
    if (tcgetsid(device) != getsid(0) && tcgetattr(device, &settings) == 0) {
        tcflag_t framing = settings.c_cflag;
        /* Bytes that arrived in canonical mode were altered by line editing, so they are dropped.
         */
        int when = (settings.c_lflag & ICANON) != 0 ? TCSAFLUSH : TCSANOW;

        cfmakeraw(&settings);
        settings.c_cflag = framing | CLOCAL | CREAD;
        if (tcsetattr(device, when, &settings) == 0)
            return device;
    }
    close(device);
    return -1;
}
