/*
 * Runs each script again and again, with the timer one instruction later each time. It writes the
 * stream to a file of the host's, and prints the steps and what it planted.
 */
#include "sweep.h"
#include "board.h"
#include "console.h"
#include "counter.h"
#include "rows.h"
#include "semihosting.h"
#include "spare.h"

#include <kymo/firmware.h>

#include <stdbool.h>

/* Under -icount shift=10. */
#define INSTRUCTION_NS 1024u

/* The test asks for this to learn each step's path from QEMU's trace. */
#define IS_REHEARSAL spare[0]
/* A bit for each step to sweep again, as its varying length left an instruction out. */
#define AGAIN spare[1]
#define MORE_PASSES spare[2]

kymo_executor *executors[TIERS];

static const char *const names[TIERS] = {"outer", "middle", "inner"};
static volatile uint64_t now;
static uint64_t planted[TIERS];
static uint32_t runs[TIERS];
static uint64_t rested;
static uint64_t served;
static uintptr_t numbers;

static struct {
    unsigned target;
    unsigned step;
    uint32_t delay;
    uint32_t armed_at;
    uint32_t landed_at;
    const char *name;
    volatile bool has_landed;
    bool was_late;
} trial;

/* The linker puts this in place of the counter that kymo reads. */
uint64_t planted_time(void) __asm__("__wrap_board_time");

uint64_t planted_time(void)
{
    return now;
}

static void advance(uint32_t ticks)
{
#if NEEDS_TICKS
    for (; ticks > WRAP / 4; ticks -= WRAP / 4) {
        now += WRAP / 4;
        kymo_tick();
    }
#endif
    now += ticks;
    kymo_tick();
}

void rest(uint32_t ticks)
{
    advance(ticks);
    rested += ticks;
}

void work(enum tier tier, uint32_t ticks)
{
    advance(ticks);
    planted[tier] += ticks;
    runs[tier]++;
}

void serve_interrupt(uint32_t ticks)
{
    advance(ticks);
    served += ticks;
}

uintptr_t next_number(void)
{
    return numbers++;
}

void on_timer(uintptr_t interrupted_pc)
{
    trial.landed_at = board_ticks();
    kymo_on_interrupt_entry(BOARD_TIMER_VECTOR);
    kymo_record(SWEEP_LANDED, interrupted_pc);
    serve_interrupt(8);
    kymo_on_wake(executors[INNER], TASK(INNER));
    kymo_on_run_begin(executors[INNER], TASK(INNER));
    work(INNER, 24);
    kymo_record(SWEEP_IN_HANDLER, (uint32_t)now);
    kymo_on_run_end(executors[INNER], TASK(INNER));
    kymo_on_interrupt_exit(BOARD_TIMER_VECTOR);
    trial.has_landed = true;
}

/* The test finds these two in the trace, around the step. */
__attribute__((noipa)) static void step_begins(uint32_t instructions)
{
    /* Half way through the instruction, as the timer's ticks do not line up with them. */
    volatile uint32_t ticks =
        (2 * instructions + 1) * (INSTRUCTION_NS / 2) * BOARD_TICKS_PER_US / 1000;

    trial.armed_at = board_ticks();
    if (!IS_REHEARSAL)
        board_set_timer(ticks);
}

__attribute__((noipa)) static void step_ends(void)
{
    trial.was_late = !trial.has_landed;
    if (IS_REHEARSAL)
        on_timer(0);
    while (!trial.has_landed)
        continue;
}

void before_step(const char *name)
{
    if (trial.step == trial.target) {
        trial.name = name;
        step_begins(trial.delay);
    }
}

void after_step(void)
{
    if (trial.step++ == trial.target)
        step_ends();
}

static void fetch_all(void)
{
    static uint64_t memory[128];
    static uint8_t buffer[2 * KYMO_FIRMWARE_FETCH_MIN];
    static kymo_cursor *cursor;
    static uintptr_t file;
    ptrdiff_t size;

    if (cursor == NULL) {
        cursor = kymo_cursor_init(memory, sizeof memory);
        file = create_on_host("stream.kymo", 11);
    }
    while ((size = kymo_fetch(cursor, buffer, sizeof buffer)) > 0)
        write_on_host(file, buffer, (size_t)size);
    if (size < 0)
        board_exit(3);
}

static uint32_t instructions_between(uint32_t from, uint32_t to)
{
    return (to - from) * (1000 / BOARD_TICKS_PER_US) / INSTRUCTION_NS;
}

/* Returns how many instructions it took. */
static uint32_t try_once(void (*script)(void))
{
    static unsigned trials;

    if (++trials % 32 == 0 && !IS_REHEARSAL)
        fetch_all();
    trial.step = 0;
    trial.has_landed = false;

    uint32_t start = board_ticks();

    script();
    return instructions_between(start, board_ticks());
}

static void sweep_once(void (*script)(void))
{
    uint32_t latency = UINT16_MAX;
    uint32_t length = 0;

    for (trial.delay = 0;; trial.delay++) {
        uint32_t length_before = length;

        /* A few times a lap the ring takes a mark, which lengthens the path. Then try again. */
        length = try_once(script);
        if (length > length_before + 50)
            length = try_once(script);
        if (trial.name == NULL || trial.was_late)
            return;

        uint32_t landed = instructions_between(trial.armed_at, trial.landed_at);

        /* Where masking held the interrupt back, the delays up to there would all land alike. */
        if (landed - trial.delay < latency)
            latency = landed - trial.delay;
        if (landed > trial.delay + latency + 3)
            trial.delay = landed - latency - 3;
    }
}

/* False if the script has no such step. */
static bool sweep(void (*script)(void), unsigned target)
{
    static unsigned steps;

    trial.target = target;
    trial.name = NULL;
    kymo_record(SWEEP_STEP, 0);
    trial.delay = 0;
    if (AGAIN == 0)
        sweep_once(script);
    else if (AGAIN >> steps & 1)
        for (unsigned pass = 0; pass <= MORE_PASSES; pass++)
            sweep_once(script);
    else
        try_once(script);
    if (trial.name == NULL)
        return false;
    steps++;
    print("step: ");
    print_row(trial.name, trial.delay, 0);
    return true;
}

int main(void)
{
    if (kymo_start(NULL) != 0)
        return 1;
    for (unsigned tier = TIERS; tier-- > 0;) {
        executors[tier] = kymo_executor_open(names[tier]);
        kymo_node_adopt(kymo_node_open(names[tier]), TASK(tier));
        kymo_on_idle(executors[tier]);
    }
    for (size_t i = 0; scripts[i] != NULL; i++) {
        /* Once unswept, so that nothing is done for the first time. */
        trial.target = UINT32_MAX;
        try_once(scripts[i]);
        for (unsigned step = 0; sweep(scripts[i], step); step++)
            continue;
    }
    if (IS_REHEARSAL)
        return 0;
    fetch_all();
    for (unsigned tier = 0; tier < TIERS; tier++)
        print_row(names[tier], runs[tier], planted[tier]);
    print_row("rested", 0, rested);
    print_row("served", 0, served);
    print_row("numbers", numbers, 0);
    return kymo_dump(KYMO_DUMP_BASE64, print_dump_line, NULL) != 0;
}
