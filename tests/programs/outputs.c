/* Makes one small recording, and gives it out in each of the library's ways. Any error ends it. */
#include "expect.h"

#include <kymo/kymo.h>
#include <kymo/server.h>

#include <arpa/inet.h>
#include <err.h>
#include <unistd.h>

#define RUNS 3u
#define EVENTS 8000u

static void insist(int result)
{
    if (result != 0)
        errx(1, "%s", strerror(-result));
}

static void start(const char *crash_file)
{
    insist(kymo_start(&(struct kymo_config){
        .size = sizeof(struct kymo_config), .ring_items = 16384, .crash_file = crash_file}));
}

static void work(unsigned events)
{
    kymo_executor *executor = kymo_executor_open("loop");
    kymo_node *node = kymo_node_open("worker");

    if (executor == NULL || node == NULL)
        errx(1, "no handle");
    insist(kymo_node_adopt(node, 1));
    for (unsigned run = 0; run < RUNS; run++) {
        kymo_on_run_begin(executor, 1);
        kymo_record(KYMO_EVENT_FUNCTION_ENTRY, (uintptr_t)work);
        kymo_record(KYMO_EVENT_FUNCTION_EXIT, (uintptr_t)work);
        kymo_on_run_end(executor, 1);
    }
    for (uintptr_t i = 0; i < events; i++)
        kymo_record(KYMO_USER(0), i);
}

static void save(const char *path)
{
    start(NULL);
    work(EVENTS);
    insist(kymo_save(path));
}

static void crash(const char *path)
{
    start(path);
    work(EVENTS);
    abort();
}

static void leave_region(const char *unused)
{
    (void)unused;
    start(NULL);
    work(RUNS);
    _exit(0);
}

static bool pass_on(int client)
{
    char bytes[4096];
    ssize_t size = read(client, bytes, sizeof bytes);

    return size > 0 && fwrite(bytes, (size_t)size, 1, stdout) == 1;
}

/* Is its own client. The stream fits the socket's buffer. */
static void serve(const char *unused)
{
    (void)unused;
    start(NULL);
    insist(kymo_server_start("127.0.0.1:0"));

    int client = socket(AF_INET, SOCK_STREAM, 0);
    const struct sockaddr_in address = {.sin_family = AF_INET,
                                        .sin_port = htons((uint16_t)kymo_server_port()),
                                        .sin_addr = {htonl(INADDR_LOOPBACK)}};

    EXPECT(connect(client, (const struct sockaddr *)&address, sizeof address) == 0);
    if (!pass_on(client))
        errx(1, "the server refused for lack of memory");
    work(RUNS);
    kymo_server_stop();
    while (pass_on(client))
        continue;
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"save", save}, {"crash", crash}, {"leave_region", leave_region}, {"serve", serve}, {0}};

    return run_scenario(scenarios, argc, argv);
}
