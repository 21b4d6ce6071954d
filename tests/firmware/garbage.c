/*
 * Records, keeps a copy of the region, and starts over. Then it offers kymo_dump_previous that copy
 * spoiled in many ways, and at last records on top of the garbage.
 */
#include "board.h"
#include "console.h"
#include "spare.h"

#include <kymo/firmware.h>

#include <stdbool.h>

#define HAS_RECORDED spare[0]
#define GOOD (&spare[1])
#define WORDS ((size_t)(noinit_end - noinit_start))

extern uint32_t noinit_start[], noinit_end[];
_Noreturn void reset(void);

static uint32_t random_word(void)
{
    static uint32_t state = 2463534242;

    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
    return state;
}

static void record(const char *name)
{
    kymo_executor *executor = kymo_executor_open("loop");

    kymo_node_adopt(kymo_node_open(name), 1);
    for (unsigned i = 0; i < 5; i++) {
        kymo_on_run_begin(executor, 1);
        kymo_on_run_end(executor, 1);
    }
}

static void keep_only(size_t words)
{
    for (size_t i = 0; i < WORDS; i++)
        noinit_start[i] = i < words ? GOOD[i] : random_word();
}

static int count_line(void *lines, const char *line, size_t size)
{
    (void)line;
    (void)size;
    ++*(uint32_t *)lines;
    return 0;
}

static void offer(const char *kind)
{
    uint32_t lines = 0;
    int result = kymo_dump_previous(KYMO_DUMP_BASE64, count_line, &lines);

    print(kind);
    print(result == 0 ? " dumped\n" : lines == 0 ? " refused\n" : " abandoned\n");
}

int main(void)
{
    if (!HAS_RECORDED) {
        kymo_start(NULL);
        record("before");
        for (size_t i = 0; i < WORDS; i++)
            GOOD[i] = noinit_start[i];
        HAS_RECORDED = true;
        reset();
    }
    for (unsigned i = 0; i < 20; i++) {
        keep_only(0);
        offer("random");
    }
    for (size_t words = 1; words < WORDS; words += 1 + words / 8) {
        keep_only(words);
        offer("headed");
    }
    /* Each word of the header in turn, since one bad offset must not hide behind another. */
    keep_only(WORDS);
    for (size_t i = 0; i < 128; i++) {
        noinit_start[i] = random_word();
        offer("flawed");
        noinit_start[i] = GOOD[i];
    }
    keep_only(WORDS);
    kymo_dump_previous(KYMO_DUMP_BASE64, print_dump_line, NULL);

    keep_only(64);
    kymo_start(NULL);
    record("after");
    return kymo_dump(KYMO_DUMP_BASE64, print_dump_line, NULL) != 0;
}
