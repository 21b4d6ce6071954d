/* What an ELF file's segments and call frame information say of its code. */
#include "host/symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <string.h>

/* The version, three encodings, the address of .eh_frame and the count of the table's rows. */
#define INDEX_HEADER_BYTES 12u

static Elf *elf_of(struct elf_file *file)
{
    return dwfl_module_getelf(elf_file_module(file), &(Dwarf_Addr){0});
}

bool elf_file_address_at(struct elf_file *file, uint64_t offset, uint64_t size, uint64_t *address)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf_of(file), i, &segment) != NULL; i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
            segment.p_offset < offset + size && offset < segment.p_offset + segment.p_filesz) {
            *address = segment.p_vaddr - segment.p_offset + offset;
            return true;
        }
    }
    return false;
}

bool elf_file_is_relro(struct elf_file *file, uint64_t address)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(elf_of(file), i, &segment) != NULL; i++) {
        if (segment.p_type == PT_GNU_RELRO && address - segment.p_vaddr < segment.p_memsz)
            return true;
    }
    return false;
}

Dwarf_Frame *elf_file_frame_rule(struct elf_file *file, uint64_t address)
{
    Dwarf_Addr bias = 0;
    Dwarf_Frame *rule = NULL;
    Dwarf_CFI *rules = dwfl_module_eh_cfi(elf_file_module(file), &bias);

    if (rules != NULL && dwarf_cfi_addrframe(rules, address - bias, &rule) == 0)
        return rule;
    rules = elf_file_uses_dwarf(file) ? dwfl_module_dwarf_cfi(elf_file_module(file), &bias) : NULL;
    return rules != NULL && dwarf_cfi_addrframe(rules, address - bias, &rule) == 0 ? rule : NULL;
}

/* .eh_frame_hdr, as every linker writes it: sorted pairs of a function and its rules. */
static bool search_index(const uint8_t *index, const GElf_Phdr *segment, uint64_t address,
                         uint64_t *start)
{
    static const uint8_t usual[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                    DW_EH_PE_datarel | DW_EH_PE_sdata4};
    uint32_t count;
    uint32_t low = 0;

    memcpy(&count, index + 8, sizeof count);
    if (memcmp(index, usual, sizeof usual) != 0 ||
        count > (segment->p_filesz - INDEX_HEADER_BYTES) / 8)
        return false;
    for (uint32_t high = count; low < high;) {
        uint32_t middle = low + (high - low) / 2;
        int32_t distance;

        memcpy(&distance, index + INDEX_HEADER_BYTES + 8 * (size_t)middle, sizeof distance);

        uint64_t function = segment->p_vaddr + (uint64_t)(int64_t)distance;

        if (function <= address) {
            *start = function;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low != 0;
}

bool elf_file_function_start(struct elf_file *file, uint64_t address, uint64_t *start)
{
    size_t size = 0;
    const uint8_t *bytes = (const uint8_t *)elf_rawfile(elf_of(file), &size);
    GElf_Phdr segment;
    GElf_Off offset;

    for (int i = 0; bytes != NULL && gelf_getphdr(elf_of(file), i, &segment) != NULL; i++) {
        if (segment.p_type == PT_GNU_EH_FRAME && segment.p_offset <= size &&
            segment.p_filesz <= size - segment.p_offset && segment.p_filesz >= INDEX_HEADER_BYTES)
            return search_index(bytes + segment.p_offset, &segment, address, start);
    }
    /* A static program may have no index. */
    if (dwfl_module_addrinfo(elf_file_module(file), address, &offset, &(GElf_Sym){0}, NULL, NULL,
                             NULL) == NULL)
        return false;
    *start = address - offset;
    return true;
}
