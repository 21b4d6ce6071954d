/* Checks whether the link register at a fault still points to the function's caller. */
#include "host/symbols/arm_code.h"
#include "host/symbols/elf_file.h"

#include <elfutils/libdwfl.h>

#define CODE_SEARCHED_MAX (64u << 10)

struct function_code {
    uint64_t start;
    uint64_t end;
};

static bool find_function(struct elf_file *file, uint64_t address, struct function_code *code)
{
    GElf_Off offset;
    GElf_Sym symbol;

    address |= 1;
    if (dwfl_module_addrinfo(file->module, address, &offset, &symbol, NULL, NULL, NULL) == NULL ||
        offset >= symbol.st_size)
        return false;
    /* A Thumb function's symbol is odd. */
    code->start = (address - offset) & ~UINT64_C(1);
    code->end = code->start + symbol.st_size;
    return true;
}

static struct instruction call_at(struct elf_file *file, uint64_t address)
{
    uint8_t code[ARM_INSTRUCTION_BYTES_MAX];
    struct instruction step = {.flow = FLOW_END};

    if (elf_file_read(file, address, code, sizeof code))
        step = arm_decode(ARM_THUMB, code, address);
    return step.flow == FLOW_CALL ? step : (struct instruction){.flow = FLOW_END};
}

/* A constant among the code can look like a call. At worst, that drops a true caller. */
static bool has_call(struct elf_file *file, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end; at += 2) {
        if (at - start == CODE_SEARCHED_MAX || call_at(file, at).next != 0)
            return true;
    }
    return false;
}

/* A Thumb function returns by popping the pc, and leaves the register as its last call set it. */
static bool may_be_thumb_caller(struct elf_file *file, struct function_code code, uint64_t pc,
                                uint64_t call)
{
    struct instruction direct = call_at(file, call - 2);

    /* A call to another function may have come here by a tail call. */
    if (direct.next == call + 2)
        return direct.target == code.start || !has_call(file, code.start, code.end);
    return call_at(file, call).next == call + 2 && !has_call(file, code.start, pc);
}

bool may_be_caller(struct elf_file *file, uint64_t pc, uint64_t call)
{
    struct function_code code;
    GElf_Ehdr header;

    if (!find_function(file, pc, &code) || gelf_getehdr(file->elf, &header) == NULL)
        return true;
    /* Once the function has made a call, the register points back into the function. */
    if (call >= code.start && call < code.end)
        return false;
    return header.e_machine != EM_ARM || !elf_file_read(file, pc, &(uint8_t){0}, 1) ||
           may_be_thumb_caller(file, code, pc, call);
}

bool may_follow_call(struct elf_file *file, uint64_t address)
{
    GElf_Ehdr header;

    return gelf_getehdr(file->elf, &header) == NULL || header.e_machine != EM_ARM ||
           call_at(file, address - 4).next == address || call_at(file, address - 2).next == address;
}
