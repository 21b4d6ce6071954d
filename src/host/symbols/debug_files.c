#include "host/symbols/debug_files.h"

#include "host/symbols/elf_file.h"
#include "host/util/memory.h"

#include <stdlib.h>

#define SERVERS_VARIABLE "DEBUGINFOD_URLS"

/* A module's user data is not NULL if it is to stay offline. */
void elf_file_stay_offline(struct elf_file *file)
{
    void **user_data;

    dwfl_module_info(elf_file_module(file), &user_data, NULL, NULL, NULL, NULL, NULL, NULL);
    *user_data = file;
}

/* libdw has no other switch for that than the environment, which it reads at each search. */
static int find_debug_file(Dwfl_Module *module, void **user_data, const char *name, Dwarf_Addr base,
                           const char *path, const char *link, GElf_Word link_check, char **found)
{
    const char *value = *user_data != NULL ? getenv(SERVERS_VARIABLE) : NULL;
    char *servers = value != NULL ? format_text("%s", value) : NULL;

    if (servers != NULL)
        unsetenv(SERVERS_VARIABLE);

    int descriptor =
        dwfl_standard_find_debuginfo(module, user_data, name, base, path, link, link_check, found);

    if (servers != NULL)
        setenv(SERVERS_VARIABLE, servers, 1);
    free(servers);
    return descriptor;
}

const Dwfl_Callbacks debug_file_search = {
    .find_elf = dwfl_build_id_find_elf,
    .find_debuginfo = find_debug_file,
    .section_address = dwfl_offline_section_address,
};
