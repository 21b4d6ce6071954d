#include "host/analyse/elf_file.h"

#include "host/analyse/debug_files.h"
#include "host/analyse/demangle.h"
#include "host/base/memory.h"
#include "host/base/text.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SCOPE_DEPTH_MAX 64u

struct elf_file {
    Dwfl *session;
    Dwfl_Module *module;
    /* The low bit of a Thumb address only picks the instruction set. */
    uint64_t address_mask;
};

struct location {
    const char *function;
    const char *file;
    int line;
    /* Asked for: how many inlined calls to step out of. Set to 0 once that is done. */
    unsigned steps_out;
};

/* A search of the debug information for the function that holds an address. */
struct search {
    Dwarf_Addr address;
    /* From the symbol table, if `has_start`. */
    bool has_start;
    Dwarf_Addr start;
    bool found;
    Dwarf_Die function;
    /* The linker left a discarded function at this address, and its lines with it. */
    bool is_overlaid;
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

Dwfl_Module *elf_file_module(const struct elf_file *file)
{
    return file->module;
}

size_t elf_file_build_id(struct elf_file *file, const uint8_t **bytes)
{
    GElf_Addr address;
    int size = dwfl_module_build_id(file->module, bytes, &address);

    return size > 0 ? (size_t)size : 0;
}

/* libdw offers the nearest label before an address, which need not be the code's own name. */
static const char *find_symbol(struct elf_file *file, uint64_t address, uint64_t *start)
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
    const char *name = find_symbol(file, address, &(uint64_t){0});

    /* Without its version. */
    return name != NULL ? text_from_bytes(name, strcspn(name, "@")) : NULL;
}

static int visit_function(Dwarf_Die *function, void *argument)
{
    struct search *search = argument;
    Dwarf_Addr low;

    if (dwarf_haspc(function, search->address) != 1)
        return DWARF_CB_OK;
    if (dwarf_lowpc(function, &low) == 0 && low == 0 &&
        !(search->has_start && search->start == 0)) {
        search->is_overlaid = true;
    } else if (!search->found) {
        search->found = true;
        search->function = *function;
    }
    return DWARF_CB_OK;
}

static const char *name_of(Dwarf_Die *function)
{
    Dwarf_Attribute attribute;
    const char *linkage =
        dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute));

    return is_mangled(linkage) ? linkage : dwarf_diename(function);
}

/* Fills `calls` with those that were inlined at the address, outermost first. Returns how many. */
static unsigned find_inlined(Dwarf_Die scope, Dwarf_Addr address, Dwarf_Die calls[SCOPE_DEPTH_MAX])
{
    unsigned count = 0;
    Dwarf_Die child;

    for (unsigned depth = 0; depth < SCOPE_DEPTH_MAX && dwarf_child(&scope, &child) == 0; depth++) {
        while (dwarf_haspc(&child, address) != 1) {
            if (dwarf_siblingof(&child, &child) != 0)
                return count;
        }
        if (dwarf_tag(&child) == DW_TAG_inlined_subroutine)
            calls[count++] = child;
        scope = child;
    }
    return count;
}

static void find_call_site(Dwarf_Die *unit, Dwarf_Die *call, struct location *location)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word file;
    Dwarf_Word line;

    location->file = NULL;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0) {
        location->file = dwarf_filesrc(files, file, NULL, NULL);
        location->line = (int)line;
    }
}

static void find_line(Dwarf_Die *unit, Dwarf_Addr address, struct location *location)
{
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);

    if (line != NULL && dwarf_lineno(line, &location->line) == 0)
        location->file = dwarf_linesrc(line, NULL, NULL);
}

static void locate_in_function(Dwarf_Die *unit, struct search *search, bool is_function,
                               struct location *location)
{
    Dwarf_Die calls[SCOPE_DEPTH_MAX];
    unsigned count = find_inlined(search->function, search->address, calls);

    if (location->steps_out > count)
        return;

    unsigned depth = count - location->steps_out;
    const char *inlined = depth != 0 ? name_of(&calls[depth - 1]) : NULL;
    const char *own = name_of(&search->function);

    if (inlined != NULL && !is_function)
        location->function = inlined;
    else if (own != NULL && (is_mangled(own) || !is_mangled(location->function)))
        location->function = own;
    location->steps_out = 0;
    if (depth < count)
        find_call_site(unit, &calls[depth], location);
    else if (!search->is_overlaid && !(is_function && inlined != NULL))
        find_line(unit, search->address, location);
    else if (is_function && dwarf_decl_line(&search->function, &location->line) == 0)
        location->file = dwarf_decl_file(&search->function);
}

/* Goes through the units itself, since clang leaves out the index of addresses that libdw uses. */
static void locate(struct elf_file *file, struct search search, bool is_function,
                   struct location *location)
{
    Dwarf_Addr bias;
    Dwarf *dwarf = dwfl_module_getdwarf(file->module, &bias);
    Dwarf_Die unit;
    Dwarf_Die split;
    uint8_t type;

    search.address -= bias;
    search.start -= bias;
    for (Dwarf_CU *next = NULL;
         dwarf != NULL && dwarf_get_units(dwarf, next, &next, NULL, &type, &unit, &split) == 0;) {
        if (dwarf_haspc(&unit, search.address) != 1)
            continue;
        search.is_overlaid = false;
        dwarf_getfuncs(type == DW_UT_skeleton && split.addr != NULL ? &split : &unit,
                       visit_function, &search, 0);
        if (search.found) {
            locate_in_function(&unit, &search, is_function, location);
            return;
        }
        /* Assembly has lines but no functions. */
        if (!search.is_overlaid && location->file == NULL)
            find_line(&unit, search.address, location);
    }
}

static char *describe(struct elf_file *file, uint64_t address, bool is_function, unsigned steps_out)
{
    struct search search = {.address = address & file->address_mask};
    struct location location = {.function = find_symbol(file, search.address, &search.start),
                                .steps_out = steps_out};
    char *raw;

    search.has_start = location.function != NULL;
    locate(file, search, is_function, &location);
    if (location.steps_out != 0)
        return NULL;

    char *demangled = demangle(location.function);

    location.function = demangled != NULL ? demangled : location.function;
    if (location.file != NULL && location.line > 0) {
        const char *slash = strrchr(location.file, '/');

        raw = format_text("%s%s%s:%d", location.function != NULL ? location.function : "",
                          location.function != NULL ? " at " : "",
                          slash != NULL ? slash + 1 : location.file, location.line);
    } else if (location.function != NULL) {
        raw = format_text("%s", location.function);
    } else {
        return NULL;
    }

    char *text = text_from_bytes(raw, strlen(raw));

    free(demangled);
    free(raw);
    return text;
}

char *elf_file_describe(struct elf_file *file, uint64_t address, bool is_function)
{
    return describe(file, address, is_function, 0);
}

char *elf_file_describe_caller(struct elf_file *file, uint64_t address, unsigned steps_out)
{
    return describe(file, address, false, steps_out);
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
