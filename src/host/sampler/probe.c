#include "host/sampler/probe.h"

#include "format/monotonic.h"

#include <unistd.h>

enum {
    PC = REGISTERS_MAX,
    UNUSED
};

/* The DWARF number of each word that a perf sample has. */
#ifdef __x86_64__
#define MACHINE_NAME "x86_64"

const uint64_t perf_register_mask = 0xff01ff;

static unsigned register_at(size_t position)
{
    static const uint8_t of_perf[] = {0, 3, 2, 1, 4, 5, 6, 7, PC, 8, 9, 10, 11, 12, 13, 14, 15};

    return position < sizeof of_perf ? of_perf[position] : UNUSED;
}
#else
#ifdef __aarch64__
#define MACHINE_NAME "aarch64"
#else
#define MACHINE_NAME NULL
#endif

const uint64_t perf_register_mask = (UINT64_C(2) << PC) - 1;

static unsigned register_at(size_t position)
{
    return position <= PC ? (unsigned)position : UNUSED;
}
#endif

const struct machine *own_machine(void)
{
    return find_machine(MACHINE_NAME);
}

void take_registers(struct registers *registers, const uint64_t *words, size_t count)
{
    *registers = (struct registers){0};
    for (size_t i = 0; i < count; i++) {
        unsigned number = register_at(i);

        if (number == PC)
            registers->pc = words[i];
        else if (number != UNUSED)
            set_register(registers, number, words[i]);
    }
}

bool copy_resting_thread(struct thread_id id, int memory, const struct thread_state *state,
                         const struct resting_place *place, struct thread_copy *copy)
{
    struct thread_state after;

    copy->registers = (struct registers){.pc = place->pc};
    set_register(&copy->registers, own_machine()->stack_register, place->stack_pointer);

    /* One read, which ends where the mapping does. */
    ssize_t size = pread(memory, copy->stack, sizeof copy->stack, (off_t)place->stack_pointer);

    copy->stack_size = size > 0 ? (size_t)size : 0;
    copy->taken_ns = monotonic_ns();
    return read_thread_state(id, &after) && after.activity == state->activity &&
           after.sleeps == state->sleeps;
}
