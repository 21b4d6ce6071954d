/*
 * make_stream ITEMS CHUNK: writes an RTEMS stream of four busy processors to standard output. They
 * take turns in chunks of CHUNK items, as a record server sends them; with 0, each comes whole, as
 * in a dump. What happens, and when, is random, so no branch predictor learns the merge.
 */
#include "format/stream.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define PROCESSORS 4u
#define THREADS_EACH 8u
#define FREQUENCY 100000000u
#define FETCH_ITEMS 127u

struct processor {
    uint64_t ticks;
    uint64_t anchor_due;
    uint64_t thread;
    uint64_t items;
};

static uint64_t next_random(void)
{
    static uint64_t state = 1;

    state = state * 6364136223846793005u + 1442695040888963407u;
    return state >> 33;
}

static void put(struct processor *processor, kymo_event event, uint64_t data)
{
    uint32_t word = kymo_item_word(event, processor != NULL ? processor->ticks : 0);

    fwrite_unlocked(&word, sizeof word, 1, stdout);
    fwrite_unlocked(&data, sizeof data, 1, stdout);
    if (processor != NULL)
        processor->items++;
}

static uint64_t thread_id(uint32_t processor, uint64_t index)
{
    return index == 0 ? 0x09010001u + processor : 0x0a010000u + processor * THREADS_EACH + index;
}

static void put_header(void)
{
    fwrite((const uint32_t[]){KYMO_STREAM_LE_64, KYMO_STREAM_MAGIC}, 4, 2, stdout);
    put(NULL, KYMO_EVENT_VERSION, KYMO_STREAM_VERSION);
    put(NULL, KYMO_EVENT_PROCESSOR_MAXIMUM, PROCESSORS - 1);
    put(NULL, KYMO_EVENT_PER_CPU_COUNT, 65536);
    put(NULL, KYMO_EVENT_FREQUENCY, FREQUENCY);
    for (uint32_t i = 0; i < PROCESSORS * THREADS_EACH; i++) {
        char name[8] = "IDLE";
        uint64_t data;

        if (i % THREADS_EACH != 0)
            snprintf(name, sizeof name, "TSK%02u", i);
        memcpy(&data, name, sizeof data);
        put(NULL, KYMO_EVENT_THREAD_ID, thread_id(i / THREADS_EACH, i % THREADS_EACH));
        put(NULL, KYMO_EVENT_THREAD_NAME, data);
    }
}

/* Of the happenings, 4 in 10 are switches, 2 are interrupts and 4 are user events. */
static void put_happening(struct processor *processor, uint32_t number)
{
    uint64_t choice = next_random() % 10;

    processor->ticks += 1 + next_random() % 2000;
    if (processor->ticks >= processor->anchor_due) {
        uint64_t fraction = (processor->ticks % FREQUENCY << 32) / FREQUENCY;

        put(processor, KYMO_EVENT_UPTIME_LOW, fraction);
        put(processor, KYMO_EVENT_UPTIME_HIGH, 1 + processor->ticks / FREQUENCY);
        processor->anchor_due = processor->ticks + KYMO_TIME_WRAP / 2;
    } else if (choice < 4) {
        put(processor, KYMO_EVENT_THREAD_SWITCH_OUT, thread_id(number, processor->thread));
        processor->thread =
            (processor->thread + 1 + next_random() % (THREADS_EACH - 1)) % THREADS_EACH;
        put(processor, KYMO_EVENT_THREAD_STACK_CURRENT, 0x1000);
        put(processor, KYMO_EVENT_THREAD_SWITCH_IN, thread_id(number, processor->thread));
    } else if (choice < 6) {
        put(processor, KYMO_EVENT_INTERRUPT_ENTRY, 7);
        processor->ticks += 1 + next_random() % 200;
        put(processor, KYMO_EVENT_INTERRUPT_EXIT, 7);
    } else {
        put(processor, KYMO_USER(next_random() % 8), next_random());
    }
}

int main(int argc, char **argv)
{
    struct processor processors[PROCESSORS] = {{0}};

    if (argc != 3)
        return 2;

    uint64_t each = strtoull(argv[1], NULL, 10) / PROCESSORS;
    uint64_t chunk = strtoull(argv[2], NULL, 10);

    put_header();
    for (uint32_t turn = 0, unfinished = PROCESSORS; unfinished > 0;) {
        struct processor *processor = &processors[turn];
        uint64_t end = processor->items + (chunk != 0 ? chunk : FETCH_ITEMS);

        if (processor->items < each) {
            put(NULL, KYMO_EVENT_PROCESSOR, turn);
            while (processor->items < end && processor->items < each)
                put_happening(processor, turn);
            unfinished -= processor->items >= each;
        }
        if (chunk != 0 || processor->items >= each)
            turn = (turn + 1) % PROCESSORS;
    }
    return fflush(stdout) != 0;
}
