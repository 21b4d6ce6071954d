/*
 * A keep-alive HTTP file server with one fiber a connection. It prints its URL, and serves until
 * SIGINT or SIGTERM. Watch it with `kymo top pid:N`, or give -o and run `kymo report` afterwards.
 */
#include "connections.h"
#include "http.h"

#include <kymo/fiber.h>

#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NS_PER_MS UINT64_C(1000000)

/* How long replies that are under way may take to finish. */
#define SHUTDOWN_NS (30000 * NS_PER_MS)

static const char usage[] = "usage: file_server [OPTION]... FOLDER\n"
                            "  -a ADDRESS  the IPv4 address to listen on (127.0.0.1)\n"
                            "  -p PORT     the port (any that is free)\n"
                            "  -g GROUPS   how many threads serve (1)\n"
                            "  -t MS       how long to wait for a client (10000)\n"
                            "  -o FILE     save a recording at the end\n";

struct settings {
    struct sockaddr_in address;
    struct site site;
    const char *recording;
};

static unsigned number_of(int option, long least, long most)
{
    char *end;
    long number = strtol(optarg, &end, 10);

    if (end == optarg || *end != '\0' || number < least || number > most)
        errx(2, "-%c takes a number from %ld to %ld", option, least, most);
    return (unsigned)number;
}

static struct settings read_settings(int count, char **arguments)
{
    struct settings settings = {
        .address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}},
        .site = {.groups = 1, .patience_ns = 10000 * NS_PER_MS}};
    int option;

    while ((option = getopt(count, arguments, "a:p:g:t:o:")) != -1 && option != '?') {
        if (option == 'p')
            settings.address.sin_port = htons((uint16_t)number_of(option, 0, UINT16_MAX));
        else if (option == 'g')
            settings.site.groups = number_of(option, 1, KYMO_FIRST_DEDICATED_GROUP);
        else if (option == 't')
            settings.site.patience_ns = number_of(option, 1, INT32_MAX) * NS_PER_MS;
        else if (option == 'o')
            settings.recording = optarg;
        else if (inet_pton(AF_INET, optarg, &settings.address.sin_addr) != 1)
            errx(2, "-a takes an IPv4 address");
    }
    if (option == '?' || optind != count - 1) {
        fputs(usage, stderr);
        exit(2);
    }
    return settings;
}

static int open_folder(const char *path)
{
    int named = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    if (named < 0)
        err(1, "%s", path);

    /* Better to learn now than at each request that the kernel is older than 5.6. */
    int folder = open_beneath(named, ".");

    if (folder < 0)
        err(1, "openat2 of %s", path);
    close(named);
    return folder;
}

/* Fills in the port that it got. Connections inherit TCP_NODELAY. */
static int listen_on(struct sockaddr_in *address)
{
    int listener = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    socklen_t size = sizeof *address;
    const int on = 1;

    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
        setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        bind(listener, (struct sockaddr *)address, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
        getsockname(listener, (struct sockaddr *)address, &size) != 0)
        err(1, "cannot listen on %s:%u", inet_ntoa(address->sin_addr), ntohs(address->sin_port));
    return listener;
}

static void insist(int result, const char *otherwise)
{
    if (result != 0)
        errx(1, "%s: %s", otherwise, strerror(-result));
}

int main(int count, char **arguments)
{
    struct settings settings = read_settings(count, arguments);
    sigset_t endings;

    settings.site.folder = open_folder(arguments[optind]);
    settings.site.listener = listen_on(&settings.address);

    /* Before any other thread starts, so that they all leave these to this one. */
    sigemptyset(&endings);
    sigaddset(&endings, SIGINT);
    sigaddset(&endings, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &endings, NULL);

    insist(kymo_start(NULL), "cannot record");
    insist(start_serving(&settings.site), "cannot start a fiber");
    printf("http://%s:%u/\n", inet_ntoa(settings.address.sin_addr),
           ntohs(settings.address.sin_port));
    fflush(stdout);
    sigwait(&endings, &(int){0});

    int result = kymo_fiber_shutdown(kymo_deadline_in(SHUTDOWN_NS));

    if (settings.recording != NULL)
        insist(kymo_save(settings.recording), "cannot save the recording");
    kymo_stop();
    insist(result, "some replies were cut short");
    return 0;
}
