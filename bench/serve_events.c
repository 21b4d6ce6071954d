/*
 * serve_events RATE SECONDS: prints its server's port, and after a line of input records numbered
 * events at that rate, or for rate 0 as fast as it can. It then prints its figures, and ends with
 * its input.
 * serve_events FILE: counts what a client saved.
 */
#include "format/stream.h"
#include "rounds.h"

#include <kymo/kymo.h>

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BURST 5000u
#define ITEM_SIZE 12u

static uint64_t record_events(uint64_t rate, uint64_t length_ns)
{
    uint64_t start = now_ns(CLOCK_MONOTONIC);
    uint64_t count = 0;

    while (rate != 0 ? count * 1000000000u / rate < length_ns
                     : now_ns(CLOCK_MONOTONIC) - start < length_ns) {
        uint64_t due = rate != 0 ? start + count * 1000000000u / rate : 0;

        if (rate != 0)
            clock_nanosleep(
                CLOCK_MONOTONIC, TIMER_ABSTIME,
                &(struct timespec){(time_t)(due / 1000000000u), (long)(due % 1000000000u)}, NULL);
        for (uint64_t end = count + BURST; count < end; count++)
            kymo_record(KYMO_USER(0), count);
    }
    return count;
}

static int serve(uint64_t rate, uint64_t seconds)
{
    if (kymo_start(NULL) != 0 || kymo_server_start("0") != 0)
        return 1;
    printf("%d\n", kymo_server_port());
    fflush(stdout);
    getchar();

    uint64_t start = now_ns(CLOCK_MONOTONIC);
    uint64_t events = record_events(rate, seconds * 1000000000u);
    uint64_t elapsed = now_ns(CLOCK_MONOTONIC) - start;

    kymo_server_stop();
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 "\n", events, elapsed,
           now_ns(CLOCK_PROCESS_CPUTIME_ID) - now_ns(CLOCK_THREAD_CPUTIME_ID));
    fflush(stdout);
    getchar();
    return 0;
}

/* A ring's items are those from a PROCESSOR item to the sync record that ends its block. */
static int count(const char *path)
{
    FILE *file = fopen(path, "rb");
    uint8_t item[ITEM_SIZE];
    uint64_t events = 0;
    uint64_t sum = 0;
    uint64_t items = 0;
    uint64_t lost = 0;
    bool is_in_ring = false;

    if (file == NULL || fseek(file, KYMO_STREAM_PREFIX_SIZE, SEEK_SET) != 0) {
        perror(path);
        exit(1);
    }
    while (fread_unlocked(item, sizeof item, 1, file) == 1) {
        uint32_t word;
        uint64_t data;

        memcpy(&word, item, sizeof word);
        memcpy(&data, item + sizeof word, sizeof data);

        kymo_event event = kymo_word_event(word);

        if (event == KYMO_EVENT_PROCESSOR || event == KYMO_OWN_SYNC)
            is_in_ring = event == KYMO_EVENT_PROCESSOR;
        else if (event == KYMO_EVENT_PER_CPU_OVERFLOW)
            lost += data;
        else
            items += is_in_ring;
        events += event == KYMO_USER(0);
        sum += event == KYMO_USER(0) ? data : 0;
    }
    printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64 "\n", events, sum, items, lost);
    return fclose(file) != 0;
}

int main(int argc, char **argv)
{
    if (argc == 3)
        return serve(strtoull(argv[1], NULL, 10), strtoull(argv[2], NULL, 10));
    if (argc == 2)
        return count(argv[1]);
    fputs("usage: serve_events RATE SECONDS, or serve_events FILE\n", stderr);
    return 2;
}
