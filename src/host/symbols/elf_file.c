#include "host/symbols/elf_file.h"

#include "format/note.h"
#include "host/util/memory.h"
#include "host/util/text.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const Dwfl_Callbacks debug_file_search = {
    .find_elf = dwfl_build_id_find_elf,
    .find_debuginfo = dwfl_standard_find_debuginfo,
    .section_address = dwfl_offline_section_address,
};

static char *read_build_id(Dwfl_Module *module)
{
    const uint8_t *bytes = NULL;
    int size = dwfl_module_build_id(module, &bytes, &(GElf_Addr){0});
    char digits[2 * KYMO_BUILD_ID_MAX + 1];

    write_hex(digits, bytes, size > 0 && size <= (int)KYMO_BUILD_ID_MAX ? (size_t)size : 0);
    return copy_text(digits);
}

static bool load(struct elf_file *file, const char *path, int descriptor, const char **reason)
{
    GElf_Ehdr header;
    Dwarf_Addr bias;

    dwfl_report_begin(file->session);
    file->module = dwfl_report_elf(file->session, path, path, descriptor, 0, true);
    dwfl_report_end(file->session, NULL, NULL);
    *reason = "not a linked ELF file";
    if (file->module == NULL) {
        close(descriptor);
        return false;
    }
    file->elf = dwfl_module_getelf(file->module, &bias);
    if (gelf_getehdr(file->elf, &header) == NULL)
        return false;
    file->build_id = read_build_id(file->module);
    file->address_mask = header.e_machine == EM_ARM ? ~UINT64_C(1) : UINT64_MAX;
    return header.e_type == ET_EXEC || header.e_type == ET_DYN;
}

struct elf_file *elf_file_open(const char *path, const char **reason)
{
    struct stat status;
    int descriptor = -1;

    /* The path may come from a recording, and opening a pipe or a device can block or act. */
    *reason = "not a regular file";
    if (stat(path, &status) != 0 ||
        (S_ISREG(status.st_mode) && (descriptor = open(path, O_RDONLY | O_CLOEXEC)) < 0))
        *reason = strerror(errno);
    if (descriptor < 0)
        return NULL;

    struct elf_file *file = allocate(1, sizeof *file);

    file->session = require_memory(dwfl_begin(&debug_file_search));
    if (load(file, path, descriptor, reason))
        return file;
    elf_file_close(file);
    return NULL;
}

void elf_file_close(struct elf_file *file)
{
    if (file == NULL)
        return;
    dwfl_end(file->session);
    free(file->build_id);
    free(file->imports.items);
    id_map_free(&file->import_by_address);
    free(file);
}

/* libdw offers the nearest label before an address, which need not be the code's own name. */
const char *elf_file_find_function(struct elf_file *file, uint64_t address, uint64_t *start)
{
    GElf_Off offset;
    GElf_Sym symbol;
    /* libdw takes a Thumb function to begin at its symbol, which is odd. */
    uint64_t sought = address | ~file->address_mask;
    const char *name =
        dwfl_module_addrinfo(file->module, sought, &offset, &symbol, NULL, NULL, NULL);

    if (name == NULL || name[0] == '\0' || name[0] == '$' ||
        GELF_ST_TYPE(symbol.st_info) == STT_OBJECT ||
        (offset >= symbol.st_size && (offset != 0 || GELF_ST_TYPE(symbol.st_info) != STT_FUNC)))
        return NULL;
    *start = (sought - offset) & file->address_mask;
    return name;
}

const char *elf_file_find_variable(struct elf_file *file, uint64_t address, uint64_t *start)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        dwfl_module_addrinfo(file->module, address, &offset, &symbol, NULL, NULL, NULL);

    if (name == NULL || GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || offset >= symbol.st_size)
        return NULL;
    *start = address - offset;
    return name;
}

/* Fills the entries that are still empty. */
static void search_table(struct elf_file *file, uint32_t type, const char *const *names,
                         size_t count, struct elf_symbol *symbols)
{
    /* For each first letter, a bit for each of the names that are still sought. */
    uint64_t sought[UINT8_MAX + 1] = {0};
    size_t missing = 0;
    GElf_Shdr header;
    GElf_Sym symbol;

    for (size_t i = 0; i < count; i++) {
        sought[(uint8_t)names[i][0]] |= (uint64_t)(symbols[i].address == 0) << i;
        missing += symbols[i].address == 0;
    }
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) != NULL;) {
        if (gelf_getshdr(section, &header) == NULL || header.sh_type != type)
            continue;

        Elf_Data *table = elf_getdata(section, NULL);
        Elf_Data *strings = elf_getdata(elf_getscn(file->elf, header.sh_link), NULL);

        /* This is on the way to a first sample, and elf_strptr would take most of the time. */
        if (strings == NULL || strings->d_buf == NULL || strings->d_size == 0 ||
            ((const char *)strings->d_buf)[strings->d_size - 1] != '\0')
            continue;
        for (int at = 1; missing != 0 && gelf_getsym(table, at, &symbol) != NULL; at++) {
            if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= strings->d_size)
                continue;

            const char *name = (const char *)strings->d_buf + symbol.st_name;

            for (uint64_t bits = sought[(uint8_t)name[0]]; bits != 0; bits &= bits - 1) {
                int i = __builtin_ctzll(bits);

                if (symbols[i].address == 0 && strcmp(name, names[i]) == 0) {
                    symbols[i] = (struct elf_symbol){symbol.st_value, symbol.st_size};
                    missing--;
                }
            }
        }
    }
}

struct elf_symbol elf_file_export(struct elf_file *file, const char *name)
{
    struct elf_symbol symbol = {0};

    search_table(file, SHT_DYNSYM, &name, 1, &symbol);
    return symbol;
}

void elf_file_symbols(struct elf_file *file, const char *const *names, size_t count,
                      struct elf_symbol *symbols)
{
    search_table(file, SHT_DYNSYM, names, count, symbols);
    search_table(file, SHT_SYMTAB, names, count, symbols);
}

struct elf_symbol elf_file_symbol(struct elf_file *file, const char *name)
{
    struct elf_symbol symbol = {0};

    elf_file_symbols(file, &name, 1, &symbol);
    return symbol;
}

/* The version, three encodings, the address of .eh_frame and the count of the table's rows. */
#define INDEX_HEADER_BYTES 12u

bool elf_file_address_at(struct elf_file *file, uint64_t offset, uint64_t size, uint64_t *address)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(file->elf, i, &segment) != NULL; i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 &&
            segment.p_offset < offset + size && offset < segment.p_offset + segment.p_filesz) {
            *address = segment.p_vaddr - segment.p_offset + offset;
            return true;
        }
    }
    return false;
}

bool elf_file_read(struct elf_file *file, uint64_t address, void *bytes, size_t size)
{
    size_t file_size = 0;
    const char *contents = elf_rawfile(file->elf, &file_size);
    GElf_Phdr segment;

    for (int i = 0; contents != NULL && gelf_getphdr(file->elf, i, &segment) != NULL; i++) {
        uint64_t offset = address - segment.p_vaddr;

        if (segment.p_type != PT_LOAD || offset >= segment.p_filesz ||
            segment.p_offset > file_size || segment.p_filesz > file_size - segment.p_offset)
            continue;
        memset(bytes, 0, size);
        memcpy(bytes, contents + segment.p_offset + offset,
               size < segment.p_filesz - offset ? size : segment.p_filesz - offset);
        return true;
    }
    return false;
}

void elf_file_code_range(struct elf_file *file, uint64_t *start, uint64_t *end)
{
    GElf_Shdr header;

    *start = UINT64_MAX;
    *end = 0;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) != NULL;) {
        if (gelf_getshdr(section, &header) == NULL || (header.sh_flags & SHF_EXECINSTR) == 0)
            continue;
        *start = header.sh_addr < *start ? header.sh_addr : *start;
        *end = header.sh_addr + header.sh_size > *end ? header.sh_addr + header.sh_size : *end;
    }
}

static void list_imports(struct elf_file *file)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section)) != NULL;) {
        GElf_Shdr header;
        GElf_Rela entry;
        GElf_Sym symbol;

        if (gelf_getshdr(section, &header) == NULL || header.sh_type != SHT_RELA)
            continue;

        Elf_Data *entries = elf_getdata(section, NULL);
        Elf_Scn *symbols = elf_getscn(file->elf, header.sh_link);

        for (int i = 0; gelf_getrela(entries, i, &entry) != NULL; i++) {
            if (GELF_R_SYM(entry.r_info) == 0 || gelf_getshdr(symbols, &header) == NULL ||
                !gelf_getsym(elf_getdata(symbols, NULL), (int)GELF_R_SYM(entry.r_info), &symbol))
                continue;
            id_map_put(&file->import_by_address, entry.r_offset, file->imports.count);
            *LIST_ADD(file->imports) = elf_strptr(file->elf, header.sh_link, symbol.st_name);
        }
    }
}

const char *elf_file_import_at(struct elf_file *file, uint64_t address)
{
    if (!file->has_listed_imports)
        list_imports(file);
    file->has_listed_imports = true;

    uint32_t position = id_map_get(&file->import_by_address, address);

    return position != NO_INDEX ? file->imports.items[position] : NULL;
}

bool elf_file_is_aarch64(const struct elf_file *file)
{
    GElf_Ehdr header;

    return gelf_getehdr(file->elf, &header) != NULL && header.e_machine == EM_AARCH64;
}

bool elf_file_is_relro(struct elf_file *file, uint64_t address)
{
    GElf_Phdr segment;

    for (int i = 0; gelf_getphdr(file->elf, i, &segment) != NULL; i++) {
        if (segment.p_type == PT_GNU_RELRO && address - segment.p_vaddr < segment.p_memsz)
            return true;
    }
    return false;
}

Dwarf_Frame *elf_file_frame_rule(struct elf_file *file, uint64_t address)
{
    Dwarf_Addr bias = 0;
    Dwarf_Frame *rule = NULL;
    Dwarf_CFI *rules = dwfl_module_eh_cfi(file->module, &bias);

    if (rules != NULL && dwarf_cfi_addrframe(rules, address - bias, &rule) == 0)
        return rule;
    rules = !file->skips_dwarf ? dwfl_module_dwarf_cfi(file->module, &bias) : NULL;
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
    const uint8_t *bytes = (const uint8_t *)elf_rawfile(file->elf, &size);
    GElf_Phdr segment;
    GElf_Off offset;

    for (int i = 0; bytes != NULL && gelf_getphdr(file->elf, i, &segment) != NULL; i++) {
        if (segment.p_type == PT_GNU_EH_FRAME && segment.p_offset <= size &&
            segment.p_filesz <= size - segment.p_offset && segment.p_filesz >= INDEX_HEADER_BYTES)
            return search_index(bytes + segment.p_offset, &segment, address, start);
    }
    /* A static program may have no index. */
    if (dwfl_module_addrinfo(file->module, address, &offset, &(GElf_Sym){0}, NULL, NULL, NULL) ==
        NULL)
        return false;
    *start = address - offset;
    return true;
}
