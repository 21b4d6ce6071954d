#include "host/symbols/x86_code.h"
#include "host/util/id_map.h"
#include "host/util/library.h"
#include "sonames.h"

#include <Zydis/Zydis.h>
#include <pthread.h>
#include <stdlib.h>

#define DIRECT_CALL_BYTES 5u
#define POINTER_CALL_BYTES_MAX 7u

#define ZYDIS_FUNCTIONS(each)                                                                      \
    each(Zydis, DecoderInit) each(Zydis, DecoderDecodeFull) each(Zydis, CalcAbsoluteAddress)

static struct {
    ZYDIS_FUNCTIONS(LIBRARY_POINTER)
} zydis;

static bool has_zydis;

static void load_zydis(void)
{
    static const char *const symbols[] = {ZYDIS_FUNCTIONS(LIBRARY_SYMBOL) NULL};

    has_zydis = load_optional_library(KYMO_SONAME_ZYDIS, symbols, &zydis,
                                      "stacks may be truncated without Zydis");
}

static bool is_register(const ZydisDecodedOperand *operand, ZydisRegister name)
{
    return operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->reg.value == name;
}

/* Whether it is one of the first three arguments, or is read through one. */
static bool is_argument(const ZydisDecodedOperand *operand)
{
    ZydisRegister name =
        operand->type == ZYDIS_OPERAND_TYPE_MEMORY ? operand->mem.base : operand->reg.value;

    return name == ZYDIS_REGISTER_RDI || name == ZYDIS_REGISTER_RSI || name == ZYDIS_REGISTER_RDX;
}

static enum flow flow_of(const ZydisDecodedInstruction *decoded)
{
    switch (decoded->mnemonic) {
    case ZYDIS_MNEMONIC_JMP:
        return FLOW_JUMP;
    case ZYDIS_MNEMONIC_CALL:
        return FLOW_CALL;
    case ZYDIS_MNEMONIC_RET:
        return FLOW_RETURN;
    case ZYDIS_MNEMONIC_SYSCALL:
        return FLOW_SYSTEM_CALL;
    case ZYDIS_MNEMONIC_HLT:
    case ZYDIS_MNEMONIC_INT3:
    case ZYDIS_MNEMONIC_UD0:
    case ZYDIS_MNEMONIC_UD1:
    case ZYDIS_MNEMONIC_UD2:
        return FLOW_END;
    default:
        return decoded->meta.branch_type != ZYDIS_BRANCH_TYPE_NONE ? FLOW_BRANCH : FLOW_NEXT;
    }
}

/* For an instruction that writes to the stack pointer. */
static void take_stack_change(ZydisMnemonic mnemonic, const ZydisDecodedOperand *source,
                              struct instruction *found)
{
    bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;

    if (mnemonic == ZYDIS_MNEMONIC_MOV && is_argument(source))
        found->flow = FLOW_STACK_SWITCH;
    else if (mnemonic == ZYDIS_MNEMONIC_SUB)
        found->stack_bytes = is_constant ? source->imm.value.u : VARYING_STACK_BYTES;
    else if (mnemonic == ZYDIS_MNEMONIC_ADD && is_constant && source->imm.value.s < 0)
        found->stack_bytes = -source->imm.value.u;
}

struct instruction x86_decode(const struct unwind_source *source, uint64_t address)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    uint8_t code[ZYDIS_MAX_INSTRUCTION_LENGTH];
    ZydisDecoder decoder;
    ZydisDecodedInstruction decoded;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];

    pthread_once(&once, load_zydis);
    if (!has_zydis || !source->read_code(source->context, address, code, sizeof code) ||
        !ZYAN_SUCCESS(
            zydis.DecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64)) ||
        !ZYAN_SUCCESS(zydis.DecoderDecodeFull(&decoder, code, sizeof code, &decoded, operands)))
        return (struct instruction){.flow = FLOW_END, .next = address + 1};

    struct instruction found = {.flow = flow_of(&decoded),
                                .next = address + decoded.length,
                                .is_landing_pad = decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64};

    if (found.flow == FLOW_BRANCH || found.flow == FLOW_JUMP || found.flow == FLOW_CALL)
        zydis.CalcAbsoluteAddress(&decoded, &operands[0], address,
                                  operands[0].type == ZYDIS_OPERAND_TYPE_MEMORY ? &found.pointer
                                                                                : &found.target);
    else if (decoded.operand_count_visible == 2 && is_register(&operands[0], ZYDIS_REGISTER_RSP))
        take_stack_change(decoded.mnemonic, &operands[1], &found);
    return found;
}

/* Returns the target of a call through a read-only GOT entry, as with -fno-plt, or else 0. */
static uint64_t constant_target(const struct unwind_source *source, struct instruction call)
{
    struct code_place place = source->locate(source->context, call.next - 1);
    uint64_t target;

    return call.pointer != 0 && place.file != NULL &&
                   elf_file_is_relro(place.file, call.pointer - place.bias) &&
                   source->read_code(source->context, call.pointer, &target, sizeof target)
               ? target
               : 0;
}

bool x86_call_before(const struct unwind_source *source, uint64_t address, uint64_t *target)
{
    struct instruction call = x86_decode(source, address - DIRECT_CALL_BYTES);

    if (call.flow == FLOW_CALL && call.next == address && call.target != 0 &&
        source->locate(source->context, call.target).is_code) {
        *target = skip_stub(source, call.target);
        return true;
    }
    for (size_t size = 2; size <= POINTER_CALL_BYTES_MAX; size++) {
        call = x86_decode(source, address - size);
        if (call.flow == FLOW_CALL && call.next == address && call.target == 0) {
            *target = constant_target(source, call);
            return true;
        }
    }
    return false;
}

#define WALKED_INSTRUCTIONS_MAX 1024u
#define SWEPT_INSTRUCTIONS_MAX 16384u
#define SWEEPS_KEPT 2048u

enum visit {
    ON_PATH,
    LEFT
};

struct walk {
    const struct unwind_source *source;
    uint64_t start;
    bool passes_calls;
    struct id_map visit_by_address;
};

/* Depth first, so that a place which is met again while on the path closes a loop. */
static unsigned walk_from(struct walk *walk, uint64_t address) /* NOLINT(misc-no-recursion) */
{
    uint32_t visit = id_map_get(&walk->visit_by_address, address);

    if (visit != NO_INDEX)
        return visit == ON_PATH ? REACH_LOOP : 0;
    if (walk->visit_by_address.count == WALKED_INSTRUCTIONS_MAX)
        return REACH_UNKNOWN;

    struct instruction step = x86_decode(walk->source, address);
    enum flow flow = step.flow;
    unsigned reach = flow == FLOW_RETURN                             ? REACH_RETURN
                     : flow == FLOW_SYSTEM_CALL                      ? REACH_LOOP
                     : flow == FLOW_STACK_SWITCH                     ? REACH_STACK_SWITCH
                     : flow == FLOW_JUMP && step.target == 0         ? REACH_UNKNOWN
                     : flow == FLOW_CALL && step.next == walk->start ? REACH_SAME_CALL
                                                                     : 0;

    id_map_put(&walk->visit_by_address, address, ON_PATH);
    if (flow == FLOW_NEXT || flow == FLOW_BRANCH || flow == FLOW_SYSTEM_CALL ||
        (flow == FLOW_CALL && walk->passes_calls))
        reach |= walk_from(walk, step.next);
    if ((flow == FLOW_BRANCH || flow == FLOW_JUMP) && step.target != 0) {
        reach |= walk_from(walk, skip_stub(walk->source, step.target));
        if (function_at(walk->source, step.target) != function_at(walk->source, address))
            reach |= REACH_RETURN;
    }
    id_map_put(&walk->visit_by_address, address, LEFT);
    return reach;
}

unsigned find_reach(const struct unwind_source *source, uint64_t address, bool passes_calls)
{
    struct walk walk = {.source = source, .start = address, .passes_calls = passes_calls};
    unsigned reach = walk_from(&walk, address);

    id_map_free(&walk.visit_by_address);
    return reach;
}

/* A jump can be a tail call only once its function has given up its frame. */
static bool is_frameless(const struct unwind_source *source, uint64_t address, uint64_t slot)
{
    unsigned stack_register = source->machine->stack_register;
    struct registers frame = {.pc = address};
    struct registers caller;

    set_register(&frame, stack_register, slot);
    return step_by_rule(source, &frame, &caller) == STEP_TO_CALLER &&
           caller.values[stack_register] == slot + 8;
}

/*
 * Follows the jumps of the first function in `reached`, and of those that they lead to. It reads
 * each from start to end, since a walk would miss the cases of a switch statement.
 */
static void sweep_jumps(const struct unwind_source *source, uint64_t slot, struct jumps *jumps)
{
    size_t budget = SWEPT_INSTRUCTIONS_MAX;

    for (size_t i = 0; i < jumps->count; i++) {
        struct instruction step;

        for (uint64_t at = jumps->reached[i];
             budget > 0 && function_at(source, at) == jumps->reached[i]; at = step.next, budget--) {
            step = x86_decode(source, at);
            if (step.flow != FLOW_JUMP && step.flow != FLOW_BRANCH)
                continue;
            if (step.target == 0) {
                jumps->may_go_anywhere |= is_frameless(source, at, slot);
                continue;
            }

            uint64_t other = function_at(source, skip_stub(source, step.target));
            size_t known = 0;

            while (known < jumps->count && jumps->reached[known] != other)
                known++;
            if (other != 0 && known == jumps->count && known < SWEPT_FUNCTIONS_MAX)
                jumps->reached[jumps->count++] = other;
        }
    }
}

enum link find_link(const struct unwind_source *source, struct jump_cache *cache, uint64_t target,
                    uint64_t function, uint64_t slot)
{
    uint64_t start = function_at(source, target);

    if (start == 0 || start == function)
        return start == 0 ? LINK_POSSIBLE : LINK_DIRECT;
    if (id_map_get(&cache->position_by_start, start) == NO_INDEX) {
        if (cache->list.count == SWEEPS_KEPT)
            jump_cache_free(cache);
        id_map_put(&cache->position_by_start, start, cache->list.count);
        *LIST_ADD(cache->list) = (struct jumps){.reached = {start}, .count = 1};
        sweep_jumps(source, slot, &cache->list.items[cache->list.count - 1]);
    }

    const struct jumps *jumps = &cache->list.items[id_map_get(&cache->position_by_start, start)];

    for (size_t i = 0; i < jumps->count; i++) {
        if (jumps->reached[i] == function)
            return LINK_DIRECT;
    }
    return jumps->may_go_anywhere ? LINK_POSSIBLE : LINK_NONE;
}

void jump_cache_free(struct jump_cache *cache)
{
    id_map_free(&cache->position_by_start);
    free(cache->list.items);
    *cache = (struct jump_cache){0};
}
