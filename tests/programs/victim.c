/*
 * victim PROGRESS PAUSE_US: threads open names, run tasks and record numbered events until they are
 * killed. Each tells how far it has come in the file PROGRESS, which owes nothing to kymo.
 */
#include "expect.h"
#include "storm.h"

#include <kymo/kymo.h>

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

/* test_killing.py has these too. */
#define THREADS 4u
#define RUNS_PER_NODE 8u
#define NODES 200u

struct progress {
    _Atomic uint64_t events;
    /* No later than the last of those events. */
    _Atomic uint64_t recorded_after_ns;
    _Atomic uint64_t runs;
};

static struct progress *all_progress;
static uint64_t pause_us;

static void record(unsigned thread, unsigned count)
{
    struct progress *progress = &all_progress[thread];
    uint32_t first = (uint32_t)progress->events;
    uint64_t before_ns = monotonic_ns();
    struct kymo_item items[3];

    for (unsigned i = 0; i < count; i++)
        items[i] = (struct kymo_item){KYMO_USER(thread), storm_data(thread, first + i)};
    if (count == 1)
        kymo_record(items[0].event, items[0].data);
    else
        kymo_record_n(items, count);
    atomic_store_explicit(&progress->events, first + count, memory_order_release);
    atomic_store_explicit(&progress->recorded_after_ns, before_ns, memory_order_release);
}

static void *keep_writing(void *argument)
{
    unsigned thread = (unsigned)(uintptr_t)argument;
    char name[32];

    snprintf(name, sizeof name, "%u", thread);

    kymo_executor *executor = kymo_executor_open(name);

    for (uint64_t run = 0;; run++) {
        if (run % RUNS_PER_NODE == 0) {
            snprintf(name, sizeof name, "%u/%u", thread, (unsigned)(run / RUNS_PER_NODE % NODES));
            EXPECT(kymo_node_adopt(kymo_node_open(name), thread) == 0);
            kymo_on_pass(executor);
            kymo_on_wake(executor, thread);
        }
        kymo_on_run_begin(executor, thread);
        record(thread, 1);
        record(thread, 3);
        if (run % 3 == 0)
            kymo_on_idle(executor);
        else
            kymo_on_run_end(executor, thread);
        atomic_store_explicit(&all_progress[thread].runs, run + 1, memory_order_release);
        if (pause_us != 0 && run % RUNS_PER_NODE == 0)
            sleep_us(pause_us);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    size_t size = THREADS * sizeof *all_progress;
    pthread_t thread;

    EXPECT(argc == 3);

    int file = open(argv[1], O_RDWR | O_CREAT | O_TRUNC, 0600);

    EXPECT(file >= 0 && ftruncate(file, (off_t)size) == 0);
    all_progress = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    pause_us = strtoull(argv[2], NULL, 10);
    EXPECT(all_progress != MAP_FAILED && kymo_start(NULL) == 0);
    puts("ready");
    fflush(stdout);
    for (uintptr_t i = 0; i < THREADS; i++)
        EXPECT(pthread_create(&thread, NULL, keep_writing, (void *)i) == 0);
    /* Ends with the test, if that dies first. */
    getchar();
    _exit(0);
}
