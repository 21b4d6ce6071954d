/*
 * libdw finds the rules, and they are applied here. Its own walk guesses by the frame pointer where
 * there is no rule, and reports success where a register is missing.
 */
#include "host/symbols/unwind.h"

#include "host/util/memory.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>
#include <string.h>

#define OPERANDS_MAX 16u

/* The saved frame pointer and the return address. */
#define FRAME_RECORD_BYTES 16u

static const struct machine machines[] = {
    {"x86_64", 16, 7, 6, 0, 8, UINT64_MAX},
    {"aarch64", 32, 31, 29, 30, 8, (UINT64_C(1) << 48) - 1},
    {"cortex-m", 15, 13, 7, 14, 4, UINT32_MAX - 1},
    {"riscv32", 32, 2, 8, 1, 4, UINT32_MAX},
    {"riscv64", 32, 2, 8, 1, 8, UINT64_MAX},
};

const struct machine *find_machine(const char *name)
{
    for (size_t i = 0; name != NULL && i < COUNT_OF(machines); i++) {
        if (strcmp(name, machines[i].name) == 0)
            return &machines[i];
    }
    return NULL;
}

struct evaluation {
    const struct unwind_source *source;
    const struct registers *frame;
    /* The canonical frame address: the caller's stack pointer. */
    uint64_t base;
    uint64_t operands[OPERANDS_MAX];
    size_t depth;
};

static bool push(struct evaluation *evaluation, uint64_t value)
{
    if (evaluation->depth == OPERANDS_MAX)
        return false;
    evaluation->operands[evaluation->depth++] = value;
    return true;
}

static bool push_register(struct evaluation *evaluation, uint64_t number, uint64_t offset)
{
    const struct registers *frame = evaluation->frame;

    /* The rule of a procedure linkage table reads the pc, which is numbered after the rest. */
    if (number == evaluation->source->machine->registers)
        return push(evaluation, frame->pc + offset);
    return has_register(frame, number) && push(evaluation, frame->values[number] + offset);
}

static bool combine(struct evaluation *evaluation, unsigned atom)
{
    if (evaluation->depth < 2)
        return false;

    uint64_t right = evaluation->operands[--evaluation->depth];
    uint64_t left = evaluation->operands[--evaluation->depth];

    switch (atom) {
    case DW_OP_plus:
        return push(evaluation, left + right);
    case DW_OP_minus:
        return push(evaluation, left - right);
    case DW_OP_mul:
        return push(evaluation, left * right);
    case DW_OP_and:
        return push(evaluation, left & right);
    case DW_OP_shl:
        return push(evaluation, left << right % 64);
    case DW_OP_ge:
        return push(evaluation, (int64_t)left >= (int64_t)right);
    default:
        return false;
    }
}

static bool apply(struct evaluation *evaluation, const Dwarf_Op *operation)
{
    const struct unwind_source *source = evaluation->source;
    uint64_t *top = evaluation->depth != 0 ? &evaluation->operands[evaluation->depth - 1] : NULL;
    unsigned atom = operation->atom;

    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(evaluation, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push(evaluation, operation->number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(evaluation, atom - DW_OP_breg0, operation->number);
    switch (atom) {
    case DW_OP_regx:
        return push_register(evaluation, operation->number, 0);
    case DW_OP_bregx:
        return push_register(evaluation, operation->number, operation->number2);
    case DW_OP_call_frame_cfa:
        return push(evaluation, evaluation->base);
    case DW_OP_plus_uconst:
        return push(evaluation, operation->number) && combine(evaluation, DW_OP_plus);
    case DW_OP_deref:
        return top != NULL && source->read_word(source->context, *top, top);
    case DW_OP_drop:
        evaluation->depth -= top != NULL;
        return top != NULL;
    case DW_OP_stack_value:
    case DW_OP_nop:
        return true;
    default:
        return combine(evaluation, atom);
    }
}

static bool evaluate(struct evaluation *evaluation, const Dwarf_Op *operations, size_t count,
                     uint64_t *result)
{
    evaluation->depth = 0;
    for (size_t i = 0; i < count; i++) {
        if (!apply(evaluation, &operations[i]))
            return false;
    }
    *result = evaluation->depth != 0 ? evaluation->operands[evaluation->depth - 1] : 0;
    return evaluation->depth != 0;
}

/* Finds a register's value in the caller. A register with no rule is taken to be unchanged. */
static bool recover(struct evaluation *evaluation, Dwarf_Frame *rule, unsigned number,
                    uint64_t *value)
{
    const struct unwind_source *source = evaluation->source;
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;

    if (dwarf_frame_register(rule, (int)number, room, &operations, &count) != 0)
        return false;
    if (count == 0) {
        *value = evaluation->frame->values[number % REGISTERS_MAX];
        return has_register(evaluation->frame, number);
    }

    unsigned last = operations[count - 1].atom;

    return evaluate(evaluation, operations, count, value) &&
           (last == DW_OP_stack_value || last == DW_OP_regx ||
            source->read_word(source->context, *value, value));
}

static bool is_undefined(Dwarf_Frame *rule, int number)
{
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;

    return dwarf_frame_register(rule, number, room, &operations, &count) == 0 && count == 0 &&
           operations == room;
}

static enum step_result follow_rule(struct evaluation *evaluation, Dwarf_Frame *rule,
                                    struct registers *caller)
{
    const struct machine *machine = evaluation->source->machine;
    bool is_signal = false;
    int return_column = dwarf_frame_info(rule, NULL, NULL, &is_signal);
    Dwarf_Op *operations;
    size_t count;
    uint64_t value;

    if (is_undefined(rule, return_column))
        return STEP_OUTERMOST;
    *caller = (struct registers){.is_after_call = !is_signal};
    if (dwarf_frame_cfa(rule, &operations, &count) != 0 ||
        !evaluate(evaluation, operations, count, &evaluation->base) ||
        !recover(evaluation, rule, (unsigned)return_column, &caller->pc))
        return STEP_LACKS_VALUE;
    caller->pc &= machine->address_mask;
    for (unsigned i = 0; i < machine->registers; i++) {
        if (recover(evaluation, rule, i, &value))
            set_register(caller, i, value);
    }
    set_register(caller, machine->stack_register, evaluation->base);
    return is_signal ? STEP_OUT_OF_SIGNAL : STEP_TO_CALLER;
}

/* The caller frees the result, which may be NULL. */
static Dwarf_Frame *find_rule(const struct unwind_source *source, const struct registers *frame)
{
    uint64_t address = frame->pc - frame->is_after_call;
    struct code_place place = source->locate(source->context, address);

    return place.file != NULL ? elf_file_frame_rule(place.file, address - place.bias) : NULL;
}

enum step_result step_by_rule(const struct unwind_source *source, const struct registers *frame,
                              struct registers *caller)
{
    struct evaluation evaluation = {.source = source, .frame = frame};
    Dwarf_Frame *rule = find_rule(source, frame);
    enum step_result result = rule != NULL ? follow_rule(&evaluation, rule, caller) : STEP_NO_RULE;

    free(rule);
    return result;
}

uint64_t bytes_saved_in_frame(const struct unwind_source *source, const struct registers *frame)
{
    Dwarf_Frame *rule = find_rule(source, frame);
    uint64_t deepest = FRAME_RECORD_BYTES;

    for (unsigned i = 0; rule != NULL && i < source->machine->registers; i++) {
        Dwarf_Op room[3];
        Dwarf_Op *operations;
        size_t count;

        if (dwarf_frame_register(rule, (int)i, room, &operations, &count) == 0 && count == 2 &&
            operations[1].atom == DW_OP_plus_uconst && (int64_t)operations[1].number < 0 &&
            -operations[1].number > deepest)
            deepest = -operations[1].number;
    }
    free(rule);
    return deepest - FRAME_RECORD_BYTES;
}

static bool guess_caller(const struct unwind_source *source, enum step_result result,
                         const struct registers *frame, struct registers *caller)
{
    if (source->read_code == NULL)
        return false;
    if (result == STEP_NO_RULE || !has_register(frame, source->machine->stack_register))
        return step_by_frame_pointer(source, frame, caller) ||
               step_by_scan(source, frame, result != STEP_NO_RULE, caller) ||
               step_past_leaf(source, frame, caller);
    return step_by_search(source, frame, caller) || step_past_leaf(source, frame, caller);
}

/* A thread in sigreturn has its pc just past the last byte that has a rule. */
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

void unwind(const struct unwind_source *source, struct registers registers, struct backtrace *trace)
{
    unsigned stack_register = source->machine->stack_register;

    for (struct registers caller; trace->frames.count < BACKTRACE_MAX; registers = caller) {
        enum step_result result = step(source, &registers, &caller);
        /* A signal handler returns to the start of its trampoline, not to just after a call. */
        bool is_in_call = registers.is_after_call && result != STEP_OUT_OF_SIGNAL;

        *LIST_ADD(trace->frames) = (struct native_frame){
            registers.pc - is_in_call, registers.values[stack_register],
            registers.values[source->machine->frame_register], result != STEP_NO_RULE};
        trace->is_whole = result == STEP_OUTERMOST;
        if (trace->is_whole ||
            (result >= STEP_NO_RULE && !guess_caller(source, result, &registers, &caller)))
            return;
        if (caller.pc == 0 || !source->locate(source->context, caller.pc - 1).is_code ||
            (caller.pc == registers.pc &&
             caller.values[stack_register] == registers.values[stack_register]))
            return;
    }
}
