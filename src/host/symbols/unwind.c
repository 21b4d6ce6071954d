#include "host/symbols/unwind.h"

#include "host/symbols/frame_guess.h"

#include <signal.h>

static bool guess_caller(const struct unwind_source *source, enum step_result result,
                         const struct registers *frame, struct registers *caller)
{
    if (source->read_code == NULL)
        return false;
    if (result == STEP_NO_RULE || !has_register(frame, source->machine->stack_register))
        return step_by_frame_pointer(source, frame, caller);
    return step_by_search(source, frame, caller);
}

/* A thread that the kernel is taking out of a handler is just past the last byte with a rule. */
static enum step_result step(const struct unwind_source *source, const struct registers *frame,
                             struct registers *caller)
{
    enum step_result result = step_by_rule(source, frame, caller);
    struct registers before = *frame;

    before.is_after_call = true;
    if (result == STEP_NO_RULE && !frame->is_after_call &&
        step_by_rule(source, &before, caller) == STEP_OUT_OF_SIGNAL)
        return STEP_OUT_OF_SIGNAL;
    return result;
}

void unwind(const struct unwind_source *source, struct registers registers, uint64_t ns,
            struct stack *stack)
{
    unsigned stack_register = source->machine->stack_register;

    for (struct registers caller; stack->frames.count < FRAMES_MAX; registers = caller) {
        enum step_result result = step(source, &registers, &caller);
        /* A handler returns to the very start of the code that ends it. */
        bool is_in_call = registers.is_after_call && result != STEP_OUT_OF_SIGNAL;

        *LIST_ADD(stack->frames) = (struct code_point){registers.pc - is_in_call, ns};
        stack->is_whole = result == STEP_OUTERMOST;
        if (stack->is_whole ||
            (result >= STEP_NO_RULE && !guess_caller(source, result, &registers, &caller)))
            return;
        if (caller.pc == 0 || !source->locate(source->context, caller.pc - 1).is_code ||
            (caller.pc == registers.pc &&
             caller.values[stack_register] == registers.values[stack_register]))
            return;
    }
}

struct crashed_thread {
    const struct metadata *metadata;
    struct symbols *symbols;
    struct id_map word_by_place;
};

static uint64_t word_at(const struct crashed_thread *thread, uint64_t place)
{
    uint32_t index = id_map_get(&thread->word_by_place, place);

    return index != NO_INDEX ? thread->metadata->crash.words.items[index].value : 0;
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
    uint32_t index = module_at(thread->metadata, address, thread->metadata->crash.ns);

    if (index == NO_INDEX)
        return (struct code_place){.is_code = true};
    return (struct code_place){true, symbols_module_file(thread->symbols, index),
                               thread->metadata->modules.items[index].bias};
}

/* After a call through a bad pointer, no rule applies, but the return address is just where the
 * call put it. */
static void step_out_of_nowhere(const struct crashed_thread *thread, const struct machine *machine,
                                struct registers *registers, struct stack *stack)
{
    uint64_t address = word_at(thread, machine->has_link_register ? machine->stack_register - 1
                                                                  : KYMO_FIRST_STACK_PLACE);

    if (address == 0)
        return;
    *LIST_ADD(stack->frames) = (struct code_point){registers->pc, thread->metadata->crash.ns};
    registers->pc = address;
    registers->is_after_call = true;
    registers->values[machine->stack_register] += machine->has_link_register ? 0 : 8;
}

struct stack unwind_crash(const struct recording *recording, struct symbols *symbols)
{
    const struct noted_crash *crash = &recording->metadata.crash;
    const struct machine *machine = find_machine(recording->architecture);
    struct crashed_thread thread = {.metadata = &recording->metadata, .symbols = symbols};
    struct registers registers = {.pc = crash->pc};
    struct stack stack = {0};

    if (machine == NULL)
        return stack;
    for (size_t i = 0; i < crash->words.count; i++)
        id_map_put(&thread.word_by_place, crash->words.items[i].place, i);
    for (unsigned i = 0; i < machine->registers; i++)
        set_register(&registers, i, word_at(&thread, i));
    set_register(&registers, machine->stack_register, crash->stack_pointer);
    if (crash->code > 0 && crash->fault_address == crash->pc && crash->signal == SIGSEGV)
        step_out_of_nowhere(&thread, machine, &registers, &stack);
    unwind(&(struct unwind_source){machine, read_kept_word, locate_in_modules, NULL, &thread},
           registers, crash->ns, &stack);
    id_map_free(&thread.word_by_place);
    return stack;
}
