/* Checks whether the link register at a fault still points to the function's caller. */
#include "host/symbols/elf_file.h"

#include <elfutils/libdwfl.h>

#define CODE_SEARCHED_MAX (1u << 20)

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

/* Thumb code is little-endian whatever the data is. Returns 0 where the file has no code. */
static uint32_t halfword_at(Elf *elf, uint64_t address)
{
    size_t size = 0;
    const uint8_t *bytes = (const uint8_t *)elf_rawfile(elf, &size);
    GElf_Shdr header;

    for (Elf_Scn *section = NULL; bytes != NULL && (section = elf_nextscn(elf, section)) != NULL;) {
        if (gelf_getshdr(section, &header) == NULL || header.sh_type != SHT_PROGBITS ||
            (header.sh_flags & SHF_EXECINSTR) == 0 || address - header.sh_addr >= header.sh_size)
            continue;

        uint64_t offset = header.sh_offset + (address - header.sh_addr);

        return offset < size - 1 ? bytes[offset] | (uint32_t)bytes[offset + 1] << 8 : 0;
    }
    return 0;
}

/* BLX with a register. */
static bool is_indirect_call(Elf *elf, uint64_t address)
{
    return (halfword_at(elf, address) & 0xff87) == 0x4780;
}

/* BL. */
static bool is_direct_call(Elf *elf, uint64_t address, uint64_t *target)
{
    uint32_t first = halfword_at(elf, address);
    uint32_t second = halfword_at(elf, address + 2);
    uint32_t sign = first >> 10 & 1;
    uint32_t distance = (~(second >> 13 ^ sign) & 1) << 23 | (~(second >> 11 ^ sign) & 1) << 22 |
                        (first & 0x3ff) << 12 | (second & 0x7ff) << 1;

    *target = (uint32_t)(address + 4 + distance - (sign << 24));
    return (first & 0xf800) == 0xf000 && (second & 0xd000) == 0xd000;
}

/* A constant among the code can look like a call. At worst, that drops a true caller. */
static bool has_call(Elf *elf, uint64_t start, uint64_t end)
{
    for (uint64_t at = start; at < end && at - start < CODE_SEARCHED_MAX; at += 2) {
        if (is_indirect_call(elf, at) || is_direct_call(elf, at, &(uint64_t){0}))
            return true;
    }
    return false;
}

/* A Thumb function returns by popping the pc, and leaves the register as its last call set it. */
static bool may_be_thumb_caller(Elf *elf, struct function_code code, uint64_t pc, uint64_t call)
{
    uint64_t target;

    /* A call to another function may have come here by a tail call. */
    if (is_direct_call(elf, call - 2, &target))
        return target == code.start || !has_call(elf, code.start, code.end);
    return is_indirect_call(elf, call) && !has_call(elf, code.start, pc);
}

bool may_be_caller(struct elf_file *file, uint64_t pc, uint64_t call)
{
    Elf *elf = file->elf;
    struct function_code code;
    GElf_Ehdr header;

    if (!find_function(file, pc, &code) || gelf_getehdr(elf, &header) == NULL)
        return true;
    /* Once the function has made a call, the register points back into the function. */
    if (call >= code.start && call < code.end)
        return false;
    return header.e_machine != EM_ARM || halfword_at(elf, pc) == 0 ||
           may_be_thumb_caller(elf, code, pc, call);
}
