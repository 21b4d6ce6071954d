#include "host/export/metrics/server.h"
#include "host/export/metrics/metrics.h"
#include "host/util/library.h"
#include "host/util/table.h"
#include "sonames.h"

#include <arpa/inet.h>
#include <errno.h>
#include <malloc.h>
#include <microhttpd.h>
#include <signal.h>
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

#define CLIENTS_MAX 64u
#define SILENCE_SECONDS 120u
#define MMAP_THRESHOLD (128 * 1024)

/* Only the library's one thread uses this while it serves. */
struct server {
    struct metrics metrics;
    /* The clients' sockets, least recently active first. */
    int clients[CLIENTS_MAX];
    size_t client_count;
};

#define HTTP_FUNCTIONS(each)                                                                       \
    each(MHD_, start_daemon) each(MHD_, stop_daemon) each(MHD_, get_connection_info)               \
        each(MHD_, create_response_from_buffer) each(MHD_, add_response_header)                    \
            each(MHD_, queue_response) each(MHD_, destroy_response)

static struct {
    HTTP_FUNCTIONS(LIBRARY_POINTER)
} http;

static bool load_http_library(struct diagnostics *diagnostics)
{
    static const char *const symbols[] = {HTTP_FUNCTIONS(LIBRARY_SYMBOL) NULL};

    return load_library(KYMO_SONAME_MICROHTTPD, symbols, &http, "serving needs libmicrohttpd",
                        diagnostics);
}

static int socket_of(struct MHD_Connection *connection)
{
    return http.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
}

static void forget_client(struct server *server, int client)
{
    size_t kept = 0;

    for (size_t i = 0; i < server->client_count; i++) {
        if (server->clients[i] != client)
            server->clients[kept++] = server->clients[i];
    }
    server->client_count = kept;
}

/* Drops the oldest client when full. At its own limit, the library would stop accepting. */
static void renew_client(struct server *server, int client)
{
    forget_client(server, client);
    if (server->client_count == CLIENTS_MAX) {
        shutdown(server->clients[0], SHUT_RDWR);
        forget_client(server, server->clients[0]);
    }
    server->clients[server->client_count++] = client;
}

static void follow_connection(void *server, struct MHD_Connection *connection, void **unused,
                              enum MHD_ConnectionNotificationCode change)
{
    (void)unused;
    if (change == MHD_CONNECTION_NOTIFY_STARTED)
        renew_client(server, socket_of(connection));
    else
        forget_client(server, socket_of(connection));
}

/* Takes over `text`. */
static enum MHD_Result reply(struct MHD_Connection *connection, unsigned status, char *text)
{
    struct MHD_Response *response =
        require_memory(http.create_response_from_buffer(strlen(text), text, MHD_RESPMEM_MUST_FREE));

    http.add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                             status == MHD_HTTP_OK ? "text/plain; version=0.0.4; charset=utf-8"
                                                   : "text/plain; charset=utf-8");
    if (status == MHD_HTTP_METHOD_NOT_ALLOWED)
        http.add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");

    enum MHD_Result result = http.queue_response(connection, status, response);

    http.destroy_response(response);
    return result;
}

static char *scrape(struct metrics *metrics)
{
    /* The metrics count unreadable regions. A warning at every scrape would fill a log. */
    struct diagnostics ignored = {0};
    char *text = NULL;
    size_t size;
    FILE *out = require_memory(open_memstream(&text, &size));

    metrics_collect(metrics, &ignored);
    diagnostics_free(&ignored);
    metrics_write(metrics, out);

    bool is_whole = !ferror(out);

    return require_memory(fclose(out) == 0 && is_whole ? text : NULL);
}

static enum MHD_Result answer(void *context, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *body,
                              size_t *body_size, void **request)
{
    struct server *server = context;

    (void)version;
    (void)body;
    if (strcmp(path, "/metrics") != 0)
        return reply(connection, MHD_HTTP_NOT_FOUND, format_text("The metrics are at /metrics.\n"));
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, format_text("Use GET or HEAD.\n"));
    /* A reply before the request's end would close the connection. */
    if (*request == NULL || *body_size != 0) {
        *request = server;
        *body_size = 0;
        return MHD_YES;
    }
    renew_client(server, socket_of(connection));
    return reply(connection, MHD_HTTP_OK, scrape(&server->metrics));
}

void serve_metrics(union listen_address address, struct diagnostics *diagnostics)
{
    struct server server = {0};
    int listener = load_http_library(diagnostics) ? listen_at(&address, diagnostics) : -1;
    sigset_t endings;

    if (listener < 0)
        return;
    /* With its adaptive threshold, malloc would clear and keep megabytes for each region's copy. */
    mallopt(M_MMAP_THRESHOLD, MMAP_THRESHOLD);
    signal(SIGPIPE, SIG_IGN);
    /* Block these before the library's thread starts, so that it inherits the mask. */
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);

    struct MHD_Daemon *daemon =
        http.start_daemon(MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL, NULL, answer,
                          &server, MHD_OPTION_LISTEN_SOCKET, listener, MHD_OPTION_NOTIFY_CONNECTION,
                          follow_connection, &server, MHD_OPTION_CONNECTION_LIMIT, 2 * CLIENTS_MAX,
                          MHD_OPTION_CONNECTION_TIMEOUT, SILENCE_SECONDS, MHD_OPTION_END);

    if (daemon == NULL) {
        fail_with(diagnostics, "cannot start the HTTP server");
        return;
    }

    char *text = listen_address_text(&address);

    print_line(stderr, "kymo: serving http://%s/metrics", text);
    free(text);
    sigwait(&endings, &(int){0});
    http.stop_daemon(daemon);
    metrics_free(&server.metrics);
}
