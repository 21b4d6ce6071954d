/* What an ELF file's debug information says of an address: function, inlining and line. */
#include "host/symbols/demangle.h"
#include "host/symbols/elf_file.h"
#include "host/util/memory.h"
#include "host/util/text.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define SCOPE_DEPTH_MAX 64u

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
    Dwarf *dwarf = dwfl_module_getdwarf(elf_file_module(file), &bias);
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
    struct search search = {.address = elf_file_code_address(file, address)};
    struct location location = {.function =
                                    elf_file_find_symbol(file, search.address, &search.start),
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
