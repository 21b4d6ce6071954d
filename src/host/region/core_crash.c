#include "host/region/core_crash.h"

#include "format/region_read.h"

#include <elf.h>
#include <stdlib.h>

/* As much as the handler looks at. */
#define STACK_BYTES (1u << 20)

/* A stack that overflowed has its pointer in the pages below it, which a core lacks. */
#define PAGE 4096u

/* The bits above these may hold a return address's signature. */
#define AARCH64_ADDRESS_BITS ((UINT64_C(1) << 48) - 1)

/* Of the runs that the thread was in, the innermost is the last to have begun. */
static uint32_t running_node(const struct kymo_region_view *frozen, uint32_t thread)
{
    uint32_t count = kymo_bounded_count(&frozen->header->executor_count, frozen->shape.executors);
    uint32_t node = KYMO_NO_NODE;
    uint64_t latest = 0;

    for (uint32_t i = 0; i < count; i++) {
        struct kymo_executor_reading reading;
        const struct kymo_executor_state *state = &reading.state;

        if (frozen->executors[i].owner == thread + 1 &&
            kymo_read_executor(&frozen->executors[i], 0, &reading) &&
            state->phase == KYMO_PHASE_RUNNING && state->since + state->taken >= latest) {
            latest = state->since + state->taken;
            node = state->node;
        }
    }
    return node;
}

/* A saved recording has these words, so none that may hold a secret is among them. */
static void keep_if_needed(const struct kymo_region_view *frozen, const struct core_file *core,
                           uint64_t place, uint64_t value)
{
    struct kymo_crash *crash = frozen->crash;
    uint64_t address = core->machine == EM_AARCH64 ? value & AARCH64_ADDRESS_BITS : value;

    if (core_may_be_code(core, address))
        value = address;
    else if (value - crash->stack_pointer >= STACK_BYTES)
        return;
    if (crash->word_count < kymo_crash_room(&frozen->shape))
        crash->words[crash->word_count++] = (struct kymo_crash_word){place, value};
}

static void note_stack(const struct kymo_region_view *frozen, const struct core_file *core)
{
    uint64_t top = core->death.sp;
    uint64_t *words = allocate(STACK_BYTES, 1);
    size_t skipped = 0;
    size_t size = 0;

    while (skipped < STACK_BYTES &&
           (size = core_read_memory(core, top + skipped, words, STACK_BYTES - skipped)) == 0)
        skipped += PAGE - (top + skipped) % PAGE;
    for (size_t i = 0; i < size / 8; i++)
        keep_if_needed(frozen, core, KYMO_FIRST_STACK_PLACE + skipped / 8 + i, words[i]);
    free(words);
}

void note_crash_from_core(const struct kymo_region_view *frozen, const struct core_file *core)
{
    const struct core_death *death = &core->death;

    *frozen->crash = (struct kymo_crash){
        .signal = death->signal,
        .code = death->code,
        .thread = death->thread,
        .node = running_node(frozen, death->thread),
        .fault_address = death->address,
        /* A core has no time of its own. */
        .uptime = frozen->header->frozen.uptime,
        .pc = death->pc,
        .stack_pointer = death->sp,
    };
    for (uint32_t number = 0; number < death->register_count; number++)
        keep_if_needed(frozen, core, number, death->registers[number]);
    if (death->register_count != 0 && death->sp % 8 == 0)
        note_stack(frozen, core);
}
