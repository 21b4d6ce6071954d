/* Prints what an event and its peers cost, as "name nanoseconds" lines. */
#include "lttng_provider.h"
#include "rounds.h"

#include <kymo/kymo.h>

#include <stdio.h>

static void record_event(void)
{
    for (unsigned i = 0; i < CALLS; i++)
        kymo_record(KYMO_USER(1), i);
}

static void record_tracepoint(void)
{
    for (unsigned i = 0; i < CALLS; i++)
        lttng_ust_tracepoint(kymo_bench, word, i);
}

int main(void)
{
    double counter = 0, event = 0, class_off = 0, not_started = 0, tracepoint = 0;

    for (int round = 0; round < ROUNDS; round++)
        keep_best(&not_started, record_event);
    if (kymo_start(NULL) != 0)
        return 1;
    for (int round = 0; round < ROUNDS; round++) {
        keep_best(&counter, read_counter);
        keep_best(&event, record_event);
        keep_best(&tracepoint, record_tracepoint);
        kymo_disable(KYMO_CLASS_USER);
        keep_best(&class_off, record_event);
        kymo_enable(KYMO_CLASS_USER);
    }
    printf("counter %f\nevent %f\nclass_off %f\nnot_started %f\n", counter, event, class_off,
           not_started);
    if (lttng_ust_tracepoint_enabled(kymo_bench, word))
        printf("tracepoint %f\n", tracepoint);
    return 0;
}
