/*
 * storm EVENTS SAVED [FETCHED]: eight threads each record EVENTS numbered events on two processors
 * under a storm of signals whose handlers record too. Prints what each source wrote.
 */
#include "storm.h"

#include "expect.h"

#include <kymo/kymo.h>

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

#define SIGNALS_MAX 100000u

static uint32_t events_each;
static atomic_uint written[STORM_SOURCES];
static atomic_uint finished;
static _Thread_local unsigned own_source;

static void write_some(unsigned source, uint32_t count)
{
    struct kymo_item items[KYMO_BATCH_MAX];
    uint32_t next = atomic_load_explicit(&written[source], memory_order_relaxed);

    for (uint32_t i = 0; i < count; i++)
        items[i] = (struct kymo_item){KYMO_USER(source), storm_data(source, next + i)};
    if (count == 1)
        kymo_record(items[0].event, items[0].data);
    else if (count == 2)
        kymo_record_2(items[0].event, items[0].data, items[1].event, items[1].data);
    else
        kymo_record_n(items, count);
    atomic_store_explicit(&written[source], next + count, memory_order_relaxed);
}

static void on_signal(int number)
{
    unsigned source = STORM_THREADS + own_source;

    (void)number;
    if (written[source] < SIGNALS_MAX)
        write_some(source, 1 + written[source] % 3);
}

static void *run_writer(void *argument)
{
    static const uint32_t sizes[] = {1, 1, 1, 2, 1, 1, 5, 1, 1, 1, KYMO_BATCH_MAX};
    sigset_t storm;
    timer_t timer;

    own_source = (unsigned)(uintptr_t)argument;

    /* A timer interrupts the thread wherever it is, even while no other thread gets to run. */
    struct sigevent to_self = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGUSR1};

    to_self._sigev_un._tid = gettid();
    EXPECT(timer_create(CLOCK_MONOTONIC, &to_self, &timer) == 0);
    EXPECT(timer_settime(timer, 0, &(struct itimerspec){{0, 100000}, {0, 100000}}, NULL) == 0);
    errno = EDOM;
    for (size_t turn = 0; written[own_source] < events_each; turn++)
        write_some(own_source, sizes[turn % (sizeof sizes / sizeof sizes[0])]);
    EXPECT(errno == EDOM);
    sigfillset(&storm);
    pthread_sigmask(SIG_BLOCK, &storm, NULL);
    timer_delete(timer);
    finished++;
    return NULL;
}

static uint64_t fetch_until_finished(const char *path)
{
    static uint8_t buffer[64 << 10];
    void *memory = malloc(kymo_cursor_size());
    kymo_cursor *cursor = kymo_cursor_init(memory, kymo_cursor_size());
    FILE *file = fopen(path, "wb");

    EXPECT(cursor != NULL && file != NULL);
    for (bool is_last = false; !is_last;) {
        bool was_finished = finished == STORM_THREADS;
        ptrdiff_t size = kymo_fetch(cursor, buffer, sizeof buffer);

        EXPECT(size >= 0 && fwrite(buffer, 1, (size_t)size, file) == (size_t)size);
        is_last = was_finished && size == 0;
    }

    uint64_t missed = kymo_cursor_missed(cursor);

    EXPECT(fclose(file) == 0);
    free(memory);
    return missed;
}

static void keep_to_two_processors(void)
{
    cpu_set_t allowed;

    EXPECT(sched_getaffinity(0, sizeof allowed, &allowed) == 0);
    for (size_t id = CPU_SETSIZE; CPU_COUNT(&allowed) > 2;) {
        id--;
        CPU_CLR(id, &allowed);
    }
    EXPECT(sched_setaffinity(0, sizeof allowed, &allowed) == 0);
}

int main(int argc, char **argv)
{
    pthread_t threads[STORM_THREADS];
    cpu_set_t two;
    cpu_set_t one;

    EXPECT(argc >= 3);
    events_each = (uint32_t)strtoul(argv[1], NULL, 10);
    keep_to_two_processors();
    /* With this, kymo plans for one processor, and the threads then stray onto the other. */
    EXPECT(sched_getaffinity(0, sizeof two, &two) == 0);
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    EXPECT(getenv("STORM_STARTS_PINNED") == NULL || sched_setaffinity(0, sizeof one, &one) == 0);
    EXPECT(kymo_start(NULL) == 0);
    EXPECT(sched_setaffinity(0, sizeof two, &two) == 0);

    EXPECT(sigaction(SIGUSR1, &(struct sigaction){.sa_handler = on_signal}, NULL) == 0);
    for (uintptr_t i = 0; i < STORM_THREADS; i++)
        EXPECT(pthread_create(&threads[i], NULL, run_writer, (void *)i) == 0);
    if (argc > 3) {
        printf("missed %" PRIu64 "\n", fetch_until_finished(argv[3]));
    } else {
        /* A save in the thick of it. */
        while (written[0] < events_each / 2)
            sched_yield();
        EXPECT(kymo_save(argv[2]) == 0);
    }
    for (unsigned i = 0; i < STORM_THREADS; i++)
        pthread_join(threads[i], NULL);
    EXPECT(argc == 3 || kymo_save(argv[2]) == 0);
    for (unsigned source = 0; source < STORM_SOURCES; source++)
        printf("source_%u %u\n", source, written[source]);
    return 0;
}
