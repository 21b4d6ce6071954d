/* What an ELF file's debug information says of an address: function, inlining and line. */
#include "host/symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>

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
static unsigned find_inlined(Dwarf_Die scope, Dwarf_Addr address,
                             Dwarf_Die calls[INLINED_CALLS_MAX])
{
    unsigned count = 0;
    Dwarf_Die child;

    for (unsigned depth = 0; depth < INLINED_CALLS_MAX && dwarf_child(&scope, &child) == 0;
         depth++) {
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

static void find_call_site(Dwarf_Die *unit, Dwarf_Die *call, struct source_place *place)
{
    Dwarf_Attribute attribute;
    Dwarf_Files *files;
    Dwarf_Word file;
    Dwarf_Word line;

    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &file) == 0 &&
        dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &line) == 0 &&
        dwarf_getsrcfiles(unit, &files, NULL) == 0) {
        place->file = dwarf_filesrc(files, file, NULL, NULL);
        place->line = (int)line;
    }
}

static void find_line(Dwarf_Die *unit, Dwarf_Addr address, struct source_place *place)
{
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);

    if (line != NULL && dwarf_lineno(line, &place->line) == 0)
        place->file = dwarf_linesrc(line, NULL, NULL);
}

/* On entry, places[0] has the function's symbol, if there is one. */
static size_t locate_in_function(Dwarf_Die *unit, struct search *search, bool is_function,
                                 struct source_place *places)
{
    Dwarf_Die calls[INLINED_CALLS_MAX];
    unsigned inlined = find_inlined(search->function, search->address, calls);
    size_t count = is_function ? 1 : inlined + 1;
    const char *symbol = places[0].function;
    const char *own = name_of(&search->function);
    Dwarf_Attribute attribute;

    for (size_t i = 0; i + 1 < count; i++) {
        places[i].function = name_of(&calls[inlined - 1 - i]);
        find_call_site(unit, &calls[inlined - 1 - i], &places[i + 1]);
    }
    /* A mangled name has the namespace and the class, which a plain one lacks. */
    places[count - 1].function =
        own != NULL && (is_mangled(own) || !is_mangled(symbol)) ? own : symbol;
    if (!search->is_overlaid && !(is_function && inlined != 0))
        find_line(unit, search->address, &places[0]);
    else if (is_function && dwarf_decl_line(&search->function, &places[0].line) == 0)
        places[0].file = dwarf_decl_file(&search->function);
    for (size_t i = 0; i < count; i++)
        places[i].folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
    return count;
}

/* This searches the units itself, since clang omits the address index that libdw needs. */
size_t elf_file_locate(struct elf_file *file, uint64_t address, bool is_function,
                       struct source_place places[INLINED_CALLS_MAX + 1])
{
    struct search search = {.address = address & file->address_mask};
    Dwarf_Addr bias = 0;
    Dwarf *dwarf = !file->skips_dwarf ? dwfl_module_getdwarf(file->module, &bias) : NULL;
    Dwarf_Die unit;
    Dwarf_Die split;
    uint8_t type;

    places[0].function = elf_file_find_function(file, search.address, &search.start);
    search.has_start = places[0].function != NULL;
    search.address -= bias;
    search.start -= bias;
    for (Dwarf_CU *next = NULL;
         dwarf != NULL && dwarf_get_units(dwarf, next, &next, NULL, &type, &unit, &split) == 0;) {
        if (dwarf_haspc(&unit, search.address) != 1)
            continue;
        search.is_overlaid = false;
        dwarf_getfuncs(type == DW_UT_skeleton && split.addr != NULL ? &split : &unit,
                       visit_function, &search, 0);
        if (search.found)
            return locate_in_function(&unit, &search, is_function, places);
        /* Assembly has lines but no functions. */
        if (!search.is_overlaid && places[0].file == NULL)
            find_line(&unit, search.address, &places[0]);
    }
    return 1;
}
