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

static struct arm_call call_in(enum arm_instruction_set set, const cs_insn *decoded)
{
    uint64_t next = decoded->address + decoded->size;
    const cs_arm_op *thumb = &decoded->detail->arm.operands[0];

    if (set == ARM_THUMB && (decoded->id == ARM_INS_BL || decoded->id == ARM_INS_BLX))
        return (struct arm_call){next, thumb->type == ARM_OP_IMM ? (uint32_t)thumb->imm : 0};
    if (set == ARM_AARCH64 && decoded->id == ARM64_INS_BL)
        return (struct arm_call){next, (uint64_t)decoded->detail->arm64.operands[0].imm};
    return (struct arm_call){set == ARM_AARCH64 && decoded->id == ARM64_INS_BLR ? next : 0, 0};
}

struct arm_call arm_decode_call(enum arm_instruction_set set,
                                const uint8_t code[ARM_INSTRUCTION_BYTES_MAX], uint64_t address)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    /* A decoder keeps state while it works. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    struct arm_call call = {0};
    cs_insn *decoded;

    pthread_once(&once, load_capstone);
    pthread_mutex_lock(&lock);
    if (decoders[set] != 0 && capstone.disasm(decoders[set], code, ARM_INSTRUCTION_BYTES_MAX,
                                              address, 1, &decoded) == 1) {
        call = call_in(set, decoded);
        capstone.free(decoded, 1);
    }
    pthread_mutex_unlock(&lock);
    return call;
}
