/*
 * A loop that does as each character of its input says, and serves kymo_fetch on loopback to one
 * client. It prints the port. Its argument names the task that is told to misbehave.
 */
#include "expect.h"

#include <kymo/fetch.h>
#include <kymo/kymo.h>

#include <arpa/inet.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

enum task {
    STEADY = 1,
    CULPRIT,
    LATE,
    UNNAMED,
    FIRST_OF_MANY
};

static kymo_executor *loop;

static void *serve(void *listener)
{
    static char buffer[KYMO_FETCH_MIN];
    int client = accept(*(int *)listener, NULL, NULL);
    void *memory = malloc(kymo_cursor_size());
    kymo_cursor *cursor = kymo_cursor_init(memory, kymo_cursor_size());

    for (ptrdiff_t size; (size = kymo_fetch(cursor, buffer, sizeof buffer)) >= 0;) {
        if (size == 0)
            sleep_us(10000);
        else if (send(client, buffer, (size_t)size, MSG_NOSIGNAL) != size)
            break;
    }
    free(memory);
    return NULL;
}

static void start_server(void)
{
    static int listener;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    pthread_t thread;

    listener = socket(AF_INET, SOCK_STREAM, 0);
    EXPECT(bind(listener, (struct sockaddr *)&address, sizeof address) == 0);
    EXPECT(listen(listener, 1) == 0);
    EXPECT(getsockname(listener, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    EXPECT(pthread_create(&thread, NULL, serve, &listener) == 0 && pthread_detach(thread) == 0);
    printf("ready\n%d\n", ntohs(address.sin_port));
    fflush(stdout);
}

static void run_for(kymo_executor *executor, uintptr_t task, uint64_t us)
{
    kymo_on_wake(executor, task);
    kymo_on_run_begin(executor, task);
    if (us != 0)
        sleep_us(us);
    kymo_on_run_end(executor, task);
}

static void open_many(void)
{
    for (unsigned i = 0; i < 40; i++) {
        char name[32];

        snprintf(name, sizeof name, "worker %02u", i);

        kymo_executor *executor = kymo_executor_open(name);

        snprintf(name, sizeof name, "job %02u", i);
        kymo_node_adopt(kymo_node_open(name), FIRST_OF_MANY + i);
        run_for(executor, FIRST_OF_MANY + i, 0);
        kymo_on_idle(executor);
    }
}

static void obey(int order)
{
    switch (order) {
    case 'h':
        /* Hangs until the next character. */
        kymo_on_run_begin(loop, CULPRIT);
        getchar();
        kymo_on_run_end(loop, CULPRIT);
        break;
    case 'w':
        for (int i = 0; i < 500; i++)
            run_for(loop, CULPRIT, 0);
        break;
    case 'p':
        for (int i = 0; i < 100; i++)
            run_for(loop, STEADY, 2000);
        break;
    case 'l':
        kymo_node_adopt(kymo_node_open("latecomer"), LATE);
        run_for(loop, LATE, 1000);
        break;
    case 'u':
        run_for(loop, UNNAMED, 500000);
        break;
    case 'm':
        open_many();
        break;
    case 'e':
        kymo_on_run_end(loop, STEADY);
        break;
    default:
        break;
    }
}

int main(int argc, char **argv)
{
    EXPECT(argc == 2 && kymo_start(NULL) == 0);
    loop = kymo_executor_open("main loop");
    kymo_node_adopt(kymo_node_open("steady"), STEADY);
    kymo_node_adopt(kymo_node_open(argv[1]), CULPRIT);
    kymo_on_pass(loop);
    run_for(loop, STEADY, 1000);
    run_for(loop, CULPRIT, 0);
    kymo_on_idle(loop);
    start_server();
    for (int order; (order = getchar()) != EOF; kymo_on_idle(loop)) {
        kymo_on_pass(loop);
        obey(order);
    }
    return 0;
}
