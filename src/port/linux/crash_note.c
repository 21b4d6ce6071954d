#include "crash_note.h"

#include "core/nesting.h"
#include "core/ring.h"
#include "modules.h"
#include "registers.h"

/* The source that RTEMS gives to a processor's exception. */
#define FATAL_SOURCE_EXCEPTION 9u

static void keep_if_needed(const struct kymo_region_view *view, uint64_t place, uint64_t value)
{
    struct kymo_crash *crash = view->crash;
    uint64_t count = kymo_load(&crash->word_count);

    /* The value may point into a library that has not been noted yet. */
    kymo_port_see_code(value & KYMO_ADDRESS_BITS);
    if (kymo_is_code_address(value & KYMO_ADDRESS_BITS))
        value &= KYMO_ADDRESS_BITS;
    else if (value - crash->stack_pointer >= KYMO_CRASH_STACK_BYTES)
        return;
    if (count < kymo_crash_room(&view->shape)) {
        crash->words[count] = (struct kymo_crash_word){place, value};
        kymo_store_release(&crash->word_count, count + 1);
    }
}

void kymo_note_crash(struct kymo_recorder *recorder, const siginfo_t *details, const void *context)
{
    const ucontext_t *registers = context;
    struct kymo_crash *crash = recorder->view.crash;
    /* A signal that was sent has the sender in that place. */
    uintptr_t address = details->si_code > 0 ? (uintptr_t)details->si_addr : 0;
    struct kymo_item items[] = {{KYMO_EVENT_FATAL_SOURCE, FATAL_SOURCE_EXCEPTION},
                                {KYMO_EVENT_FATAL_CODE, address}};

    kymo_ring_write(recorder, items, 2, NULL);

    uint32_t executor = KYMO_WITH_ACCOUNTING ? kymo_innermost_executor(recorder) : UINT32_MAX;

    kymo_store(&crash->signal, 0);
    *crash = (struct kymo_crash){
        .code = details->si_code,
        .thread = kymo_port_context()->thread,
        .node = executor != UINT32_MAX
                    ? kymo_executor_state(&recorder->view.executors[executor])->node
                    : kymo_running_node(recorder),
        .fault_address = address,
        .uptime = kymo_port_clock().uptime,
        .pc = kymo_pc_of(registers),
        .stack_pointer = kymo_register_of(registers, KYMO_STACK_REGISTER),
    };
    /* Partner: freeze_crash. It is whole from here on, and only gains words. */
    kymo_store_release(&crash->signal, (uint32_t)details->si_signo);
    kymo_port_see_code(kymo_pc_of(registers));
    for (unsigned number = 0; number < KYMO_REGISTERS; number++)
        keep_if_needed(&recorder->view, number, kymo_register_of(registers, number));
}

/* AddressSanitizer is off here, since this reads across the frames' red zones. */
__attribute__((no_sanitize("address"))) void
kymo_note_stack_words(const struct kymo_recorder *recorder, uintptr_t stack_pointer, uintptr_t from,
                      uintptr_t to)
{
    for (uintptr_t at = from > stack_pointer ? from : stack_pointer; at % 8 == 0 && at < to;
         at += 8)
        keep_if_needed(&recorder->view, KYMO_FIRST_STACK_PLACE + (at - stack_pointer) / 8,
                       *(const volatile uint64_t *)at);
}
