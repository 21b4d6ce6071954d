#include "simulation.h"

#include <stdlib.h>
#include <string.h>

struct simulation simulation;

static struct kymo_context contexts[SIMULATED_THREADS];
static struct kymo_recorder simulated_recorder;

struct kymo_capacity simulated_capacity(uint32_t ring_items)
{
    return (struct kymo_capacity){.nodes = KYMO_BUILT_IN_NODES + 8,
                                  .task_slots = 256,
                                  .region = {
                                      .word_size = sizeof(uintptr_t),
                                      .rings = 2,
                                      .ring_items = ring_items,
                                      .catalog_bytes = 4096,
                                      .threads = 16,
                                      .executors = 4 + 1,
                                      .cells = 5 + 16,
                                      .histograms = 5 + 16,
                                      .holdups = {8, 4, 4, 2},
                                  }};
}

void simulation_start(struct kymo_capacity capacity)
{
    kymo_recorder_stop();
    kymo_registry_recorder = NULL;
    free(simulated_recorder.view.header);
    free(simulated_recorder.tasks);
    simulated_recorder = (struct kymo_recorder){0};
    simulation = (struct simulation){.first_thread = 100};
    memset(contexts, 0, sizeof contexts);

    void *region = calloc(kymo_region_size(&capacity.region), 1);
    void *tables = calloc(kymo_tables_size(&capacity), 1);

    if (region == NULL || tables == NULL ||
        !kymo_recorder_init(&simulated_recorder, tables, region, &capacity))
        abort();
    kymo_recorder_install(&simulated_recorder);
    kymo_recorder_start(SIMULATED_FREQUENCY);
}

static struct kymo_anchor read_clock(const struct kymo_freeze_plan *plan)
{
    (void)plan;
    return kymo_port_clock();
}

const struct kymo_freeze_plan simulated_save = {.read_clock = read_clock,
                                                .ending = KYMO_ENDING_SAVED};

struct kymo_context *kymo_port_context(void)
{
    return &contexts[simulation.thread];
}

uint64_t kymo_port_counter(void)
{
    /* Partner: a test that lets time pass in one thread and reads in another. */
    return __atomic_load_n(&simulation.ticks, __ATOMIC_SEQ_CST);
}

struct kymo_anchor kymo_port_clock(void)
{
    uint64_t fraction = simulation.ticks % SIMULATED_FREQUENCY << 32;

    return (struct kymo_anchor){simulation.ticks,
                                ((1 + simulation.ticks / SIMULATED_FREQUENCY) << 32) +
                                    (fraction + SIMULATED_FREQUENCY - 1) / SIMULATED_FREQUENCY};
}

void kymo_port_claim(struct kymo_recorder *recorder, struct kymo_claim *claim, unsigned failures)
{
    (void)failures;
    claim->ring = &recorder->view.rings[simulation.ring];
    claim->items = kymo_ring_items(&recorder->view, simulation.ring);
    claim->head = claim->ring->head;
    claim->now = simulation.ticks;
}

bool kymo_port_commit(const struct kymo_recorder *recorder, struct kymo_claim *claim,
                      const struct kymo_item *items, size_t count,
                      const struct kymo_ring_mark *mark)
{
    if (simulation.commits_to_interrupt != 0 && --simulation.commits_to_interrupt == 0) {
        /* As an aborted sequence does: all is written but the head. */
        struct kymo_claim aborted = *claim;

        if (claim->ring->head == claim->head) {
            kymo_ring_append(recorder, &aborted, items, count, mark);
            claim->ring->head = claim->head;
        }
        simulation.interrupt();
        return false;
    }
    if (claim->ring->head != claim->head)
        return false;
    kymo_ring_append(recorder, claim, items, count, mark);
    return true;
}

bool kymo_port_try_claim(struct kymo_recorder *recorder, struct kymo_claim *claim)
{
    kymo_port_claim(recorder, claim, 0);
    return true;
}

bool kymo_port_commit_one(const struct kymo_recorder *recorder, const struct kymo_claim *claim,
                          kymo_event event, uintptr_t data)
{
    struct kymo_claim copy = *claim;

    return kymo_port_commit(recorder, &copy, &(struct kymo_item){event, data}, 1, NULL);
}

bool kymo_port_commit_few(const struct kymo_recorder *recorder, const struct kymo_claim *claim,
                          const struct kymo_item items[4], uint32_t count)
{
    struct kymo_claim copy = *claim;

    return kymo_port_commit(recorder, &copy, items, count, NULL);
}

void kymo_port_first_hook(void)
{
}

void kymo_port_abandon(const struct kymo_claim *claim)
{
    (void)claim;
}

void kymo_port_release(struct kymo_claim *claim)
{
    (void)claim;
}

void kymo_port_identify(struct kymo_context *context)
{
    context->thread = simulation.first_thread + simulation.thread;
}

void kymo_port_see_code(uintptr_t address)
{
    (void)address;
}

void kymo_port_lock(kymo_port_hold *hold)
{
    *hold = 0;
}

void kymo_port_unlock(const kymo_port_hold *hold)
{
    (void)hold;
}

struct kymo_recorder *kymo_port_first_recorder(void)
{
    return NULL;
}

bool kymo_port_swap(uint32_t *word, uint32_t expected, uint32_t desired)
{
    if (*word != expected)
        return false;
    *word = desired;
    return true;
}

uint32_t kymo_port_add(uint32_t *word, uint32_t amount)
{
    return (*word += amount) - amount;
}

void kymo_port_add_local(uint64_t *sum, uint64_t amount)
{
    __atomic_fetch_add(sum, amount, __ATOMIC_RELAXED);
}
