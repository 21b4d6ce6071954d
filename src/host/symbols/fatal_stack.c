/* Builds the stack of a crash or a fatal error from what the recording kept. */
#include "host/symbols/symbols.h"
#include "host/symbols/unwind.h"

#include <signal.h>
#include <stdlib.h>

struct crashed_thread {
    const struct metadata *metadata;
    struct symbols *symbols;
    const struct machine *machine;
    uint64_t stack_pointer;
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
    uint64_t offset = address - thread->stack_pointer;
    unsigned size = thread->machine->word_size;

    *value = offset % size == 0 && offset <= UINT32_MAX
                 ? word_at(thread, KYMO_FIRST_STACK_PLACE + offset / size)
                 : 0;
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
static void step_out_of_bad_call(const struct crashed_thread *thread, uint64_t address,
                                 struct registers *registers, struct backtrace *trace)
{
    const struct machine *machine = thread->machine;

    if (address == 0)
        return;
    LIST_ADD(trace->frames)->address = registers->pc;
    registers->pc = address;
    registers->is_after_call = true;
    registers->values[machine->stack_register] += machine->link_register != 0 ? 0 : 8;
}

static struct crashed_thread open_thread(const struct recording *recording, struct symbols *symbols)
{
    struct crashed_thread thread = {.metadata = &recording->metadata,
                                    .symbols = symbols,
                                    .machine = find_machine(recording->architecture),
                                    .stack_pointer = recording->metadata.crash.stack_pointer};

    for (size_t i = 0; thread.machine != NULL && i < thread.metadata->crash_words.count; i++)
        id_map_put(&thread.word_by_place, thread.metadata->crash_words.items[i].place, i);
    return thread;
}

static struct backtrace unwind_crash(const struct recording *recording, struct symbols *symbols)
{
    const struct kymo_crash_note *crash = &recording->metadata.crash;
    struct crashed_thread thread = open_thread(recording, symbols);
    const struct machine *machine = thread.machine;
    struct registers registers = {.pc = crash->pc};
    struct backtrace trace = {0};

    if (machine == NULL)
        return trace;
    for (unsigned i = 0; i < machine->registers; i++)
        set_register(&registers, i, word_at(&thread, i));
    set_register(&registers, machine->stack_register, crash->stack_pointer);
    if ((int32_t)crash->code > 0 && crash->fault_address == crash->pc && crash->signal == SIGSEGV)
        step_out_of_bad_call(&thread,
                             word_at(&thread, machine->link_register != 0 ? machine->link_register
                                                                          : KYMO_FIRST_STACK_PLACE),
                             &registers, &trace);
    unwind(&(struct unwind_source){machine, read_kept_word, locate_in_modules, NULL, &thread},
           registers, &trace);
    id_map_free(&thread.word_by_place);
    return trace;
}

/* A task's first function returns to an address that its kernel made up, and that no call has. */
static struct code_place locate_in_firmware(void *context, uint64_t address)
{
    const struct crashed_thread *thread = context;
    struct elf_file *file = symbols_given_file_at(thread->symbols, address);

    return (struct code_place){
        file != NULL && (address % 2 == 0 || may_follow_call(file, address + 1)), file, 0};
}

static struct backtrace unwind_fault(const struct recording *recording, struct symbols *symbols,
                                     const struct fatal *fatal)
{
    struct crashed_thread thread = open_thread(recording, symbols);
    struct unwind_source source = {thread.machine, read_kept_word, locate_in_firmware, NULL,
                                   &thread};
    struct registers registers = {.pc = fatal->pc};
    struct backtrace trace = {0};

    thread.stack_pointer = word_at(&thread, KYMO_FAULT_STACK_PLACE);
    if (thread.stack_pointer != 0 && source.machine != NULL) {
        set_register(&registers, source.machine->stack_register, thread.stack_pointer);
        set_register(&registers, source.machine->link_register, fatal->caller + 2);
        /* Thumb code that keeps a frame pointer has it at the bottom of its frame. */
        if (source.machine == find_machine("cortex-m"))
            set_register(&registers, source.machine->frame_register, thread.stack_pointer);
        if (symbols_given_file_at(symbols, fatal->pc) == NULL)
            step_out_of_bad_call(&thread, fatal->caller + 2, &registers, &trace);
        unwind(&source, registers, &trace);
    }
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
                                 : unwind_fault(recording, symbols, fatal);
    frame_list frames = {0};
    /* Without a backtrace, firmware still has its pc and its link register. */
    bool is_unwound = trace.frames.count > (fatal->signal == 0);

    for (size_t i = 0; is_unwound && i < trace.frames.count; i++)
        add_frames(&frames,
                   symbols_frames(symbols,
                                  (struct code_point){trace.frames.items[i].address, fatal->ns},
                                  ADDRESS_OF_PLACE),
                   0);
    /* If unwinding failed, fall back on the calls that entry and exit events show as open. */
    for (size_t i = is_unwound ? 0 : add_fault_frames(&frames, symbols, fatal);
         trace.frames.count <= 1 && i < fatal->open_calls.count; i++)
        add_frames(&frames,
                   symbols_frames(symbols, fatal->open_calls.items[i], ADDRESS_OF_FUNCTION), 0);
    free(trace.frames.items);
    return stack_make(frames, trace.is_whole ? 0 : STACK_IS_TRUNCATED, 0);
}
