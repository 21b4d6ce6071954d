/* What the sweep interrupts. Each script sets up the same state every time, so the paths repeat. */
#include "board.h"
#include "counter.h"
#include "sweep.h"

#include <kymo/firmware.h>

#define MS (1000 * BOARD_TICKS_PER_US)
#define VECTOR 40

/* Longer than a mark lasts. */
#define SILENCE (120 * MS)

static void begin(enum tier tier)
{
    kymo_on_run_begin(executors[tier], TASK(tier));
}

static void end(enum tier tier)
{
    kymo_on_run_end(executors[tier], TASK(tier));
}

static void go_idle(void)
{
    kymo_on_idle(executors[OUTER]);
}

/* Takes any mark that is due, so that the step need not. */
static void renew_mark(void)
{
    rest(8);
    kymo_record(SWEEP_IN_SCRIPT, next_number());
}

static void records(void)
{
    uintptr_t number = next_number();

    rest(SILENCE);
    STEP("record with a new mark", kymo_record(SWEEP_IN_SCRIPT, number));
    number = next_number();
    STEP("record", kymo_record(SWEEP_IN_SCRIPT, number));
    number = next_number();
    STEP("record two", kymo_record_2(SWEEP_IN_SCRIPT, number, SWEEP_PAIRED, number));
}

#if NEEDS_TICKS
static void ticks(void)
{
    renew_mark();
    STEP("tick", kymo_tick());
}
#endif

static void usual_runs(void)
{
    renew_mark();
    STEP("wake", kymo_on_wake(executors[OUTER], TASK(OUTER)));
    rest(16);
    STEP("pass", kymo_on_pass(executors[OUTER]));
    STEP("begin after a wake", begin(OUTER));
    work(OUTER, 800);
    STEP("end", end(OUTER));
    STEP("begin", begin(OUTER));
    work(OUTER, 400);
    STEP("idle from a run", go_idle());
}

static void switches(void)
{
    renew_mark();
    begin(OUTER);
    work(OUTER, 800);
    STEP("switch", kymo_on_switch(executors[OUTER], TASK(OUTER)));
    work(OUTER, 400);
    end(OUTER);
    STEP("idle", go_idle());
}

static void long_runs(void)
{
    /* Each run is the longest yet. */
    static uint32_t length = SILENCE;

    rest(SILENCE);
    STEP("begin with a new mark", begin(OUTER));
    work(OUTER, length += 128);
    STEP("end of a long run", end(OUTER));
    STEP("idle after a long pass", go_idle());
}

static void interrupts(void)
{
    renew_mark();
    begin(OUTER);
    STEP("interrupt entry", kymo_on_interrupt_entry(VECTOR));
    serve_interrupt(240);
    STEP("interrupt exit", kymo_on_interrupt_exit(VECTOR));
    work(OUTER, 800);
    STEP("end after an interrupt", end(OUTER));
    go_idle();
}

static void interrupts_while_idle(void)
{
    rest(SILENCE);
    STEP("interrupt entry with a new mark", kymo_on_interrupt_entry(VECTOR));
    serve_interrupt(240);
    STEP("interrupt exit to idle", kymo_on_interrupt_exit(VECTOR));
}

static void nested_runs(void)
{
    renew_mark();
    begin(OUTER);
    STEP("nested begin", begin(MIDDLE));
    work(MIDDLE, 320);
    STEP("nested end", end(MIDDLE));
    STEP("nested idle", kymo_on_idle(executors[MIDDLE]));
    /* A switch takes the general way, here to begin a nested run, and so does idle from a run. */
    STEP("nested switch", kymo_on_switch(executors[MIDDLE], TASK(MIDDLE)));
    work(MIDDLE, 160);
    STEP("nested idle from a run", kymo_on_idle(executors[MIDDLE]));
    work(OUTER, 800);
    go_idle();
}

void (*const scripts[])(void) = {
#if NEEDS_TICKS
    ticks,
#endif
    records, usual_runs, switches, long_runs, interrupts, interrupts_while_idle, nested_runs, NULL,
};
