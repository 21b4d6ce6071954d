#include "host/symbols/elf_file.h"

#include "host/symbols/debug_files.h"
#include "host/symbols/demangle.h"
#include "host/util/memory.h"
#include "host/util/text.h"

#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct elf_file {
    Dwfl *session;
    Dwfl_Module *module;
    /* The low bit of a Thumb address only picks the instruction set. */
    uint64_t address_mask;
    bool skips_dwarf;
};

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
    if (gelf_getehdr(dwfl_module_getelf(file->module, &bias), &header) == NULL)
        return false;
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
    if (file != NULL)
        dwfl_end(file->session);
    free(file);
}

void elf_file_skip_dwarf(struct elf_file *file)
{
    file->skips_dwarf = true;
}

bool elf_file_uses_dwarf(const struct elf_file *file)
{
    return !file->skips_dwarf;
}

Dwfl_Module *elf_file_module(const struct elf_file *file)
{
    return file->module;
}

uint64_t elf_file_code_address(const struct elf_file *file, uint64_t address)
{
    return address & file->address_mask;
}

size_t elf_file_build_id(struct elf_file *file, const uint8_t **bytes)
{
    GElf_Addr address;
    int size = dwfl_module_build_id(file->module, bytes, &address);

    return size > 0 ? (size_t)size : 0;
}

/* libdw offers the nearest label before an address, which need not be the code's own name. */
const char *elf_file_find_symbol(struct elf_file *file, uint64_t address, uint64_t *start)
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

char *elf_file_symbol(struct elf_file *file, uint64_t address)
{
    const char *name = elf_file_find_symbol(file, address, &(uint64_t){0});

    /* Without its version. */
    return name != NULL ? text_from_bytes(name, strcspn(name, "@")) : NULL;
}

char *elf_file_describe_data(struct elf_file *file, uint64_t address)
{
    GElf_Off offset;
    GElf_Sym symbol;
    const char *name =
        dwfl_module_addrinfo(file->module, address, &offset, &symbol, NULL, NULL, NULL);

    if (name == NULL || GELF_ST_TYPE(symbol.st_info) != STT_OBJECT || offset >= symbol.st_size)
        return NULL;

    char *demangled = demangle(name);
    char *text = format_text(offset != 0 ? "%s+0x%" PRIx64 : "%s",
                             demangled != NULL ? demangled : name, offset);

    free(demangled);
    return text;
}
