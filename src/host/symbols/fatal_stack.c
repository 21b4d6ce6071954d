/* Builds the stack of a crash or a fatal error from what the recording kept. */
#include "host/symbols/symbols.h"
#include "host/symbols/unwind.h"

#include <signal.h>
#include <stdlib.h>

struct crashed_thread {
    const struct metadata *metadata;
    struct symbols *symbols;
    struct id_map word_by_place;
};

static uint64_t word_at(const struct crashed_thread *thread, uint64_t place)
{
    uint32_t index = id_map_get(&thread->word_by_place, place);

    return index != NO_INDEX ? thread->metadata->crash_words.items[index].value : 0;
}

/* Words that were not kept read as zero, which ends the stack if one is a return address. */
static bool read_kept_word(void *context, uint64_t address, uint64_t *value)
{
    const struct crashed_thread *thread = context;
    uint64_t offset = address - thread->metadata->crash.stack_pointer;

    *value = offset % 8 == 0 ? word_at(thread, KYMO_FIRST_STACK_PLACE + offset / 8) : 0;
    return true;
}

/* The crash handler has kept only words that point to code or into the stack. */
static struct code_place locate_in_modules(void *context, uint64_t address)
{
    const struct crashed_thread *thread = context;
    uint32_t index = module_at(thread->metadata, address, thread->metadata->crash.crash_ns);

    if (index == NO_INDEX)
        return (struct code_place){.is_code = true};
    return (struct code_place){true, symbols_module_file(thread->symbols, index),
                               thread->metadata->modules.items[index].bias};
}

/*
 * After a call through a bad pointer, no rule applies, but the return address is just where the
 * call put it.
 */
static void step_out_of_bad_call(const struct crashed_thread *thread, const struct machine *machine,
                                 struct registers *registers, struct backtrace *trace)
{
    uint64_t address = word_at(thread, machine->has_link_register ? machine->stack_register - 1
                                                                  : KYMO_FIRST_STACK_PLACE);

    if (address == 0)
        return;
    *LIST_ADD(trace->addresses) = registers->pc;
    registers->pc = address;
    registers->is_after_call = true;
    registers->values[machine->stack_register] += machine->has_link_register ? 0 : 8;
}

static struct backtrace unwind_crash(const struct recording *recording, struct symbols *symbols)
{
    const struct kymo_crash_note *crash = &recording->metadata.crash;
    const struct machine *machine = find_machine(recording->architecture);
    struct crashed_thread thread = {.metadata = &recording->metadata, .symbols = symbols};
    struct registers registers = {.pc = crash->pc};
    struct backtrace trace = {0};

    if (machine == NULL)
        return trace;
    for (size_t i = 0; i < thread.metadata->crash_words.count; i++)
        id_map_put(&thread.word_by_place, thread.metadata->crash_words.items[i].place, i);
    for (unsigned i = 0; i < machine->registers; i++)
        set_register(&registers, i, word_at(&thread, i));
    set_register(&registers, machine->stack_register, crash->stack_pointer);
    if ((int32_t)crash->code > 0 && crash->fault_address == crash->pc && crash->signal == SIGSEGV)
        step_out_of_bad_call(&thread, machine, &registers, &trace);
    unwind(&(struct unwind_source){machine, read_kept_word, locate_in_modules, NULL, &thread},
           registers, &trace);
    id_map_free(&thread.word_by_place);
    return trace;
}

/* Adds firmware's pc and link register. Returns how many of the open calls those cover. */
static size_t add_fault_frames(frame_list *frames, struct symbols *symbols,
                               const struct fatal *fatal)
{
    size_t covered = 0;

    if (fatal->pc != 0)
        add_frames(
            frames,
            symbols_frames(symbols, (struct code_point){fatal->pc, fatal->ns}, ADDRESS_OF_PLACE),
            0);
    if (fatal->caller != 0 &&
        (fatal->pc == 0 || symbols_may_be_caller(symbols, fatal->pc, fatal->caller)))
        add_frames(frames,
                   symbols_frames(symbols, (struct code_point){fatal->caller, fatal->ns},
                                  ADDRESS_OF_PLACE),
                   0);
    for (size_t i = 0; i < frames->count && covered < fatal->open_calls.count; i++) {
        const struct frame *call =
            symbols_frames(symbols, fatal->open_calls.items[covered], ADDRESS_OF_FUNCTION)
                ->frames[0];

        covered += call->function != NULL && call->function_id == frames->items[i]->function_id;
    }
    return covered;
}

const struct stack *find_fatal_stack(const struct recording *recording, struct symbols *symbols,
                                     const struct fatal *fatal)
{
    struct backtrace trace = fatal->signal != 0 && !fatal->is_seen_from_outside
                                 ? unwind_crash(recording, symbols)
                                 : (struct backtrace){0};
    frame_list frames = {0};

    for (size_t i = 0; i < trace.addresses.count; i++)
        add_frames(&frames,
                   symbols_frames(symbols, (struct code_point){trace.addresses.items[i], fatal->ns},
                                  ADDRESS_OF_PLACE),
                   0);
    /* If unwinding failed, fall back on the calls that entry and exit events show as open. */
    for (size_t i = add_fault_frames(&frames, symbols, fatal);
         trace.addresses.count <= 1 && i < fatal->open_calls.count; i++)
        add_frames(&frames,
                   symbols_frames(symbols, fatal->open_calls.items[i], ADDRESS_OF_FUNCTION), 0);
    free(trace.addresses.items);
    return stack_make(frames, trace.is_whole ? 0 : STACK_IS_TRUNCATED, 0);
}
