/* sample save|fetch|crash|kill|loop: the program behind the Linux files that make.py keeps. */
#include <kymo/fiber.h>

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define STALL_US 60000u

static void consume(void *channel)
{
    for (int item; kymo_channel_receive(channel, &item, KYMO_NO_DEADLINE) == 0;)
        kymo_record(KYMO_USER(1), (uintptr_t)item);
}

static void produce(void *channel)
{
    for (int item = 0; item < 40; item++) {
        kymo_channel_send(channel, &item, KYMO_NO_DEADLINE);
        if (item == 3)
            usleep(STALL_US);
    }
    kymo_channel_close(channel);
}

static void run_fibers(void)
{
    kymo_channel *channel = kymo_channel_create(sizeof(int), 0);
    struct kymo_fiber_options options = {.size = sizeof options, .name = "consumer"};
    kymo_fiber *consumer = NULL;
    kymo_fiber *producer = NULL;

    kymo_spawn(&consumer, &options, consume, channel);
    options.name = "producer";
    kymo_spawn(&producer, &options, produce, channel);
    kymo_join(producer);
    kymo_join(consumer);
    kymo_channel_destroy(channel);
}

/* It leaves a run of "db/query" open. */
static void run_own_loop(void)
{
    kymo_set *set = kymo_set_open("db");
    kymo_executor *pool = kymo_set_executor_open(set, "pool");

    kymo_node_adopt(kymo_set_node_open(set, "query"), 1);
    for (int turn = 0; turn < 3; turn++) {
        kymo_on_idle(pool);
        kymo_on_wake(pool, 1);
        kymo_on_pass(pool);
        kymo_on_run_begin(pool, 1);
        kymo_on_interrupt_entry(7);
        usleep(100);
        kymo_on_interrupt_exit(7);
        kymo_record(KYMO_USER(0), 0x1234);
    }
}

static int write_fetched(void)
{
    void *memory = malloc(kymo_cursor_size());
    kymo_cursor *cursor = kymo_cursor_init(memory, kymo_cursor_size());
    char buffer[KYMO_FETCH_MIN];
    ptrdiff_t filled;

    while ((filled = kymo_fetch(cursor, buffer, sizeof buffer)) > 0)
        fwrite(buffer, 1, (size_t)filled, stdout);
    free(memory);
    return filled != 0;
}

/* For kymo run: two processes with a plain loop, of which the child stalls. */
static int run_plain_loops(void)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    int ends[2];
    pid_t child = pipe(ends) == 0 ? fork() : -1;

    for (int turn = 0; child >= 0 && turn < 30; turn++) {
        poll(&(struct pollfd){.fd = ends[0], .events = POLLIN}, 1, 5);
        pthread_mutex_lock(&lock);
        usleep(child == 0 && turn == 20 ? 2 * STALL_US : 10);
        pthread_mutex_unlock(&lock);
    }
    return child < 0 || (child > 0 && wait(NULL) != child);
}

int main(int count, char **arguments)
{
    const char *ending = count == 2 ? arguments[1] : "";
    const struct kymo_config config = {sizeof config, .ring_items = 256, .max_executors = 4,
                                       .max_nodes = 8};

    if (strcmp(ending, "loop") == 0)
        return run_plain_loops();
    if (kymo_start(&config) != 0 || kymo_name_event(KYMO_USER(0), "query_sent") != 0)
        return 1;
    run_fibers();
    run_own_loop();
    if (strcmp(ending, "fetch") == 0)
        return write_fetched();
    if (strcmp(ending, "save") == 0)
        return kymo_save("saved.kymo") != 0;
    return raise(strcmp(ending, "crash") == 0 ? SIGABRT : SIGKILL);
}
