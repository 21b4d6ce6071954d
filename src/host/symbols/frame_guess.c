/* Unwinds frames where call frame information is not enough. Each guess is checked in the code. */
#include "host/symbols/arm_code.h"
#include "host/symbols/code_paths.h"
#include "host/symbols/unwind.h"
#include "host/symbols/x86_code.h"

#define SCANNED_BYTES 512u
#define LEAF_FRAME_BYTES 128u
#define PROLOGUE_BYTES 64u
#define FUNCTION_BYTES (16u << 10)
#define PROBED_PAGE_BYTES 4096u
#define SEARCHED_BYTES (256u << 10)

/* What a function may have pushed for a call, on top of its frame. */
#define ARGUMENT_BYTES 64u

enum call_kind {
    NOT_A_CALL,
    /* A call through a pointer, or the start of a signal handler or a fiber. */
    CALL_TO_ANYWHERE,
    CALL_TO_TARGET
};

static bool arm_call_before(const struct unwind_source *source, uint64_t address, uint64_t *target)
{
    struct instruction call = aarch64_decode(source, address - ARM_INSTRUCTION_BYTES_MAX);

    *target = call.target != 0 ? skip_stub(source, call.target) : 0;
    return call.flow == FLOW_CALL;
}

static bool call_before(const struct unwind_source *source, uint64_t address, uint64_t *target)
{
    return source->locate(source->context, address - 1).is_code &&
           (source->machine->link_register != 0 ? arm_call_before(source, address, target)
                                                : x86_call_before(source, address, target));
}

static enum call_kind call_made_by(const struct unwind_source *source,
                                   const struct registers *caller, uint64_t *target)
{
    struct registers next;

    if (!source->locate(source->context, caller->pc - 1).is_code)
        return NOT_A_CALL;
    if (call_before(source, caller->pc, target))
        return *target != 0 ? CALL_TO_TARGET : CALL_TO_ANYWHERE;

    enum step_result result = step_by_rule(source, caller, &next);

    return result == STEP_OUT_OF_SIGNAL || result == STEP_OUTERMOST ? CALL_TO_ANYWHERE : NOT_A_CALL;
}

bool step_by_frame_pointer(const struct unwind_source *source, const struct registers *frame,
                           struct registers *caller)
{
    const struct machine *machine = source->machine;
    uint64_t record = frame->values[machine->frame_register];
    uint64_t saved;

    *caller = (struct registers){.is_after_call = true};
    if (!has_register(frame, machine->frame_register) || record % 8 != 0 ||
        record < frame->values[machine->stack_register] ||
        !source->read_word(source->context, record, &saved) ||
        !source->read_word(source->context, record + 8, &caller->pc))
        return false;
    caller->pc &= machine->address_mask;
    set_register(caller, machine->frame_register, saved);
    /* On AArch64 the record can be anywhere in its frame, so this is only a lower bound. */
    caller->values[machine->stack_register] = record + 16;
    if (machine->link_register == 0)
        set_register(caller, machine->stack_register, record + 16);
    return call_made_by(source, caller, &(uint64_t){0}) != NOT_A_CALL;
}

/* Where the function's only call of `callee` returns to. Failing that, a place at its start. */
static uint64_t return_from_callee(const struct unwind_source *source, uint64_t function,
                                   uint64_t callee)
{
    uint64_t found = 0;
    size_t count = 0;

    for (struct instruction step = {.next = function};
         step.next - function < FUNCTION_BYTES && function_at(source, step.next) == function;) {
        step = decode_instruction(source, step.next);
        if (step.flow == FLOW_CALL && step.target != 0 &&
            skip_stub(source, step.target) == callee) {
            found = step.next;
            count++;
        }
    }
    return count == 1 ? found : function + 1;
}

/*
 * The function that has this frame record, or 0. The call that it returns from may name it. Or else
 * an earlier callee's record may still lie under it, in which case it must also call `leaf`.
 */
static uint64_t owner_of_record(const struct unwind_source *source, uint64_t record,
                                uint64_t return_address, uint64_t leaf)
{
    uint64_t owner = 0;
    uint64_t word;

    if (call_before(source, return_address, &owner) && owner != 0)
        return owner;
    for (uint64_t at = record - 16; record - at <= LEAF_FRAME_BYTES; at -= 16) {
        if (source->read_word(source->context, at, &word) && word == record &&
            source->read_word(source->context, at + 8, &word) &&
            (owner = function_at(source, (word & source->machine->address_mask) - 1)) != 0 &&
            return_from_callee(source, owner, leaf) != owner + 1)
            return owner;
    }
    return 0;
}

bool step_past_leaf(const struct unwind_source *source, const struct registers *frame,
                    struct registers *caller)
{
    const struct machine *machine = source->machine;
    uint64_t start = frame->values[machine->stack_register];
    uint64_t leaf = function_at(source, frame->pc);
    struct registers guess = *frame;

    if (machine->link_register == 0 || frame->is_after_call ||
        has_register(frame, machine->link_register))
        return false;
    for (uint64_t record = start; record - start < LEAF_FRAME_BYTES; record += 8) {
        set_register(&guess, machine->frame_register, record);
        if (!step_by_frame_pointer(source, &guess, caller) ||
            caller->values[machine->frame_register] - record - 1 >= SEARCHED_BYTES)
            continue;

        uint64_t owner = owner_of_record(source, record, caller->pc, leaf);

        if (owner != 0 && owner != leaf) {
            *caller =
                (struct registers){return_from_callee(source, owner, leaf), .is_after_call = true};
            set_register(caller, machine->frame_register, record);
            caller->values[machine->stack_register] = record;
        }
        return true;
    }
    return false;
}

bool step_by_scan(const struct unwind_source *source, const struct registers *frame, bool has_rule,
                  struct registers *caller)
{
    const struct machine *machine = source->machine;
    struct code_place place = source->locate(source->context, frame->pc - 1);
    uint64_t start = frame->values[machine->stack_register];
    /* On AArch64 the innermost function may have left no return address. */
    uint32_t calls = machine->link_register != 0 && !frame->is_after_call;
    uint64_t target;
    uint64_t saved;

    *caller = (struct registers){.is_after_call = true};
    for (uint64_t at = start; place.file != NULL && at - start < SCANNED_BYTES &&
                              source->read_word(source->context, at, &caller->pc);
         at += 8) {
        caller->pc &= machine->address_mask;
        if (!call_before(source, caller->pc, &target) || target == 0 ||
            source->locate(source->context, target).file != place.file ||
            !can_reach(place.file, target - place.bias,
                       frame->pc - frame->is_after_call - place.bias, calls))
            continue;
        caller->values[machine->stack_register] = at + 8;
        /* On AArch64 that is a lower bound, but code with rules has a frame record here. */
        if (machine->link_register == 0)
            set_register(caller, machine->stack_register, at + 8);
        else if (has_rule && source->read_word(source->context, at - 8, &saved))
            set_register(caller, machine->frame_register, saved);
        return true;
    }
    return false;
}

/* Returns how many bytes an x86-64 function's prologue subtracts from the stack pointer. */
static uint64_t bytes_for_locals(const struct unwind_source *source, uint64_t start, uint64_t pc)
{
    struct instruction step = {.next = start};

    while (step.stack_bytes == 0 && step.next < pc && step.next - start < PROLOGUE_BYTES)
        step = x86_decode(source, step.next);
    return step.stack_bytes != VARYING_STACK_BYTES ? step.stack_bytes : 0;
}

bool may_grow_frame(const struct unwind_source *source, uint64_t start, uint64_t pc)
{
    for (struct instruction step = {.next = start};
         step.next < pc && step.next - start < FUNCTION_BYTES;) {
        step = x86_decode(source, step.next);
        if (step.stack_bytes == VARYING_STACK_BYTES || step.stack_bytes == PROBED_PAGE_BYTES)
            return true;
    }
    return false;
}

struct search {
    const struct unwind_source *source;
    struct registers frame;
    /* The start of the frame's function. */
    uint64_t start;
    /* Where its prologue puts the frame pointer. */
    uint64_t expected;
    struct registers *caller;
};

enum caller_match {
    NO_CALLER,
    /* It called another function, which could only have come here by a jump. */
    CALLER_OF_ANOTHER,
    CALLER_OF_ANY,
    CALLER_OF_THIS
};

static enum caller_match try_frame_pointer(struct search *search, uint64_t record)
{
    const struct unwind_source *source = search->source;
    uint64_t word;
    uint64_t target;

    /* This test is cheap and rules out nearly all candidates, so it comes first. */
    if (!source->read_word(source->context, record + 8, &word) ||
        !source->locate(source->context, (word & source->machine->address_mask) - 1).is_code)
        return NO_CALLER;
    set_register(&search->frame, source->machine->frame_register, record);
    if (step_by_rule(source, &search->frame, search->caller) != STEP_TO_CALLER)
        return NO_CALLER;
    switch (call_made_by(source, search->caller, &target)) {
    case CALL_TO_TARGET:
        return target == search->start ? CALLER_OF_THIS : CALLER_OF_ANOTHER;
    case CALL_TO_ANYWHERE:
        return CALLER_OF_ANY;
    default:
        return NO_CALLER;
    }
}

static bool search_range(struct search *search, uint64_t size, enum caller_match least)
{
    const struct unwind_source *source = search->source;

    for (uint64_t record = search->expected;
         record - search->expected < size &&
         source->read_word(source->context, record, &(uint64_t){0});
         record += 8) {
        if (try_frame_pointer(search, record) >= least)
            return true;
    }
    return false;
}

/* Returns false if the frame pointer is already known, or the function is not. */
static bool begin_search(struct search *search, const struct unwind_source *source,
                         const struct registers *frame, struct registers *caller)
{
    const struct machine *machine = source->machine;

    *search = (struct search){source, *frame, function_at(source, frame->pc - frame->is_after_call),
                              frame->values[machine->stack_register], caller};
    if (has_register(frame, machine->frame_register) || search->start == 0)
        return false;
    if (machine->link_register == 0)
        search->expected += bytes_saved_in_frame(source, frame) +
                            bytes_for_locals(source, search->start, frame->pc);
    return true;
}

bool step_by_prologue(const struct unwind_source *source, const struct registers *frame,
                      struct registers *caller)
{
    struct search search;

    return source->machine->link_register == 0 && begin_search(&search, source, frame, caller) &&
           !may_grow_frame(source, search.start, frame->pc) &&
           (search_range(&search, 8, CALLER_OF_ANOTHER) ||
            search_range(&search, ARGUMENT_BYTES, CALLER_OF_ANY));
}

/*
 * A frame's variables can hold stale frame records, which also lead to plausible stacks. So the
 * further a record is from where the prologue puts it, the more proof it needs.
 */
bool step_by_search(const struct unwind_source *source, const struct registers *frame,
                    struct registers *caller)
{
    struct search search;

    return step_by_prologue(source, frame, caller) ||
           (begin_search(&search, source, frame, caller) &&
            search_range(&search, SEARCHED_BYTES, CALLER_OF_THIS));
}
