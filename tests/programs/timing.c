/* Scenarios on the real clock. */
#include "expect.h"

#include <kymo/kymo.h>

#include <inttypes.h>
#include <signal.h>

/* Prints the clock before and after each event, across silences around a wrap and of seconds. */
static void silences(const char *path)
{
    static const uint64_t silences_us[] = {0,     10,    1000,  2000,   5000,    7900, 8100,
                                           12000, 13700, 17000, 100000, 2200000, 10,   3000};

    EXPECT(kymo_start(NULL) == 0);
    for (size_t i = 0; i < sizeof silences_us / sizeof silences_us[0]; i++) {
        sleep_us(silences_us[i]);
        for (int burst = 0; burst < 3; burst++) {
            uint64_t before = monotonic_ns();

            kymo_record(KYMO_USER(0), before);
            printf("%" PRIu64 " %" PRIu64 "\n", before, monotonic_ns());
        }
    }
    EXPECT(kymo_save(path) == 0);
}

static void on_signal(int number)
{
    kymo_on_interrupt_entry((uintptr_t)number);
    sleep_us(30000);
    kymo_on_interrupt_exit((uintptr_t)number);
}

/* A stall that a signal interrupts, many short runs that bury it, and a run left open. */
static void buried_stall(const char *path)
{
    EXPECT(kymo_start(NULL) == 0);

    kymo_executor *loop = kymo_executor_open("loop");

    EXPECT(kymo_node_adopt(kymo_node_open("hog"), 1) == 0);
    EXPECT(kymo_node_adopt(kymo_node_open("quick"), 2) == 0);
    EXPECT(kymo_node_adopt(kymo_node_open("stuck"), 3) == 0);
    signal(SIGUSR1, on_signal);

    uint64_t start = monotonic_ns();

    kymo_on_run_begin(loop, 1);
    sleep_us(60000);
    raise(SIGUSR1);
    kymo_on_run_end(loop, 1);
    printf("%" PRIu64 " %" PRIu64 "\n", start, monotonic_ns());
    for (int i = 0; i < 20000; i++)
        kymo_on_switch(loop, 2);
    kymo_on_switch(loop, 3);
    sleep_us(55000);
    EXPECT(kymo_save(path) == 0);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        {"silences", silences}, {"buried_stall", buried_stall}, {0}};

    return run_scenario(scenarios, argc, argv);
}
