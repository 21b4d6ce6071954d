#include "host/symbols/arm_code.h"
#include "host/util/library.h"
#include "sonames.h"

#include <capstone/capstone.h>
#include <pthread.h>

#define CAPSTONE_FUNCTIONS(each) each(cs_, open) each(cs_, option) each(cs_, disasm) each(cs_, free)

static struct {
    CAPSTONE_FUNCTIONS(LIBRARY_POINTER)
} capstone;

/* One for each instruction set, or 0. */
static csh decoders[2];

static void load_capstone(void)
{
    static const char *const symbols[] = {CAPSTONE_FUNCTIONS(LIBRARY_SYMBOL) NULL};

    if (!load_optional_library(KYMO_SONAME_CAPSTONE, symbols, &capstone,
                               "stacks may be truncated without Capstone"))
        return;
    capstone.open(CS_ARCH_ARM, CS_MODE_THUMB | CS_MODE_MCLASS, &decoders[ARM_THUMB]);
    capstone.open(CS_ARCH_ARM64, CS_MODE_ARM, &decoders[ARM_AARCH64]);
    capstone.option(decoders[ARM_THUMB], CS_OPT_DETAIL, CS_OPT_ON);
    capstone.option(decoders[ARM_AARCH64], CS_OPT_DETAIL, CS_OPT_ON);
}

static struct instruction thumb_step(const cs_insn *decoded)
{
    const cs_arm_op *first = &decoded->detail->arm.operands[0];

    if (decoded->id != ARM_INS_BL && decoded->id != ARM_INS_BLX)
        return (struct instruction){.flow = FLOW_NEXT};
    return (struct instruction){FLOW_CALL,
                                .target = first->type == ARM_OP_IMM ? (uint32_t)first->imm : 0};
}

static struct instruction aarch64_step(const cs_insn *decoded)
{
    const cs_arm64 *detail = &decoded->detail->arm64;
    const cs_arm64_op *first = &detail->operands[0];
    const cs_arm64_op *last = &detail->operands[detail->op_count != 0 ? detail->op_count - 1 : 0];
    uint64_t value = last->type == ARM64_OP_IMM ? (uint64_t)last->imm : 0;
    bool is_x16 = first->type == ARM64_OP_REG && first->reg == ARM64_REG_X16;

    switch (decoded->id) {
    case ARM64_INS_BL:
    case ARM64_INS_BLR:
        return (struct instruction){FLOW_CALL, .target = value};
    case ARM64_INS_B:
    case ARM64_INS_BR:
        return (struct instruction){detail->cc == ARM64_CC_INVALID ? FLOW_JUMP : FLOW_BRANCH,
                                    .target = value};
    case ARM64_INS_CBZ:
    case ARM64_INS_CBNZ:
    case ARM64_INS_TBZ:
    case ARM64_INS_TBNZ:
        return (struct instruction){FLOW_BRANCH, .target = value};
    case ARM64_INS_RET:
        return (struct instruction){.flow = FLOW_RETURN};
    case ARM64_INS_SVC:
        return (struct instruction){.flow = FLOW_SYSTEM_CALL};
    case ARM64_INS_BRK:
        return (struct instruction){.flow = FLOW_END};
    case ARM64_INS_ADRP:
        return (struct instruction){FLOW_NEXT, .pointer = is_x16 ? value : 0};
    case ARM64_INS_LDR:
        /* This is one more than the offset, which may be zero. */
        if (last->type == ARM64_OP_MEM && last->mem.base == ARM64_REG_X16)
            return (struct instruction){FLOW_NEXT, .pointer = (uint64_t)last->mem.disp + 1};
        return (struct instruction){.flow = FLOW_NEXT};
    default:
        return (struct instruction){.flow = FLOW_NEXT};
    }
}

struct instruction arm_decode(enum arm_instruction_set set,
                              const uint8_t code[ARM_INSTRUCTION_BYTES_MAX], uint64_t address)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* A decoder keeps state while it works. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct instruction step = {FLOW_END, .next = address + ARM_INSTRUCTION_BYTES_MAX};
    cs_insn *decoded;

    pthread_once(&once, load_capstone);
    pthread_mutex_lock(&lock);
    if (decoders[set] != 0 && capstone.disasm(decoders[set], code, ARM_INSTRUCTION_BYTES_MAX,
                                              address, 1, &decoded) == 1) {
        step = set == ARM_THUMB ? thumb_step(decoded) : aarch64_step(decoded);
        step.next = address + decoded->size;
        capstone.free(decoded, 1);
    }
    pthread_mutex_unlock(&lock);
    return step;
}

static struct instruction decode_one(const struct unwind_source *source, uint64_t address)
{
    uint8_t code[ARM_INSTRUCTION_BYTES_MAX];

    if (address % sizeof code != 0 ||
        !source->read_code(source->context, address, code, sizeof code))
        return (struct instruction){FLOW_END, .next = address + sizeof code};
    return arm_decode(ARM_AARCH64, code, address);
}

struct instruction aarch64_decode(const struct unwind_source *source, uint64_t address)
{
    struct instruction step = decode_one(source, address);
    uint64_t offset = step.pointer != 0 ? decode_one(source, step.next).pointer : 0;
    struct instruction jump = {.flow = FLOW_NEXT};

    /* A stub loads the pointer's page and then the pointer, adds the two, and jumps. */
    if (offset != 0)
        jump = decode_one(source, address + UINT64_C(3) * ARM_INSTRUCTION_BYTES_MAX);
    if (jump.flow == FLOW_JUMP && jump.target == 0)
        return (struct instruction){FLOW_JUMP, jump.next, .pointer = step.pointer + offset - 1};
    step.pointer = 0;
    return step;
}
