/*
 * This reads the loader's tables itself, as dlsym will not do: before glibc 2.34 a program may not
 * have it, and it allocates, clears dlerror, and can give a function's oldest version.
 */
#include "agent/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#define HIDDEN_VERSION 0x8000u

/* The linker gathers the library's own between these two. */
extern __attribute__((visibility("hidden"))) struct next_function __start_kymo_next[];
extern __attribute__((visibility("hidden"))) struct next_function __stop_kymo_next[];

/* The list of loaded objects, as glibc and musl name it for debuggers. */
#pragma weak _r_debug
#pragma weak dlopen
#pragma weak dladdr
extern struct r_debug *_dl_debug_addr __attribute__((weak));

struct symbol_table {
    uintptr_t bias;
    const ElfW(Sym) * symbols;
    const char *names;
    const uint16_t *versions;
    const uint32_t *gnu_hash;
    const uint32_t *hash;
};

static struct symbol_table table_of(const struct link_map *object)
{
    struct symbol_table table = {.bias = object->l_addr};

    for (const ElfW(Dyn) *entry = object->l_ld; entry != NULL && entry->d_tag != DT_NULL; entry++) {
        /* glibc has added the bias where it could write, and musl has not. */
        uintptr_t value = entry->d_un.d_ptr;
        const void *place = (const void *)(value < table.bias ? value + table.bias : value);

        table.symbols = entry->d_tag == DT_SYMTAB ? place : table.symbols;
        table.names = entry->d_tag == DT_STRTAB ? place : table.names;
        table.versions = entry->d_tag == DT_VERSYM ? place : table.versions;
        table.gnu_hash = entry->d_tag == DT_GNU_HASH ? place : table.gnu_hash;
        table.hash = entry->d_tag == DT_HASH ? place : table.hash;
    }
    return table;
}

/* NULL unless that symbol is the default version of a function with this name. */
static void *function_at(const struct symbol_table *table, uint32_t index, const char *name)
{
    const ElfW(Sym) *symbol = &table->symbols[index];
    const char *own = table->names + symbol->st_name;
    void *address = (void *)(table->bias + symbol->st_value);

    for (; *own == *name && *own != '\0'; own++)
        name++;
    if (*own != *name || symbol->st_shndx == SHN_UNDEF ||
        (table->versions != NULL && (table->versions[index] & HIDDEN_VERSION) != 0))
        return NULL;
    return ELF64_ST_TYPE(symbol->st_info) == STT_GNU_IFUNC ? ((void *(*)(void))(uintptr_t)address)()
                                                           : address;
}

static void *find_in(const struct symbol_table *table, const char *name)
{
    const uint32_t *header = table->gnu_hash;
    uint32_t hash = 5381;
    void *found = NULL;

    if (table->symbols == NULL)
        return NULL;
    /* The older kind of table gives the number of symbols, and is rare enough to search through. */
    for (uint32_t i = 0;
         header == NULL && table->hash != NULL && found == NULL && i < table->hash[1]; i++)
        found = function_at(table, i, name);
    if (header == NULL || header[0] == 0)
        return found;
    for (const char *letter = name; *letter != '\0'; letter++)
        hash = hash * 33 + (uint8_t)*letter;

    /* After four counts and a filter come the buckets, and then the hashes of their symbols. */
    const uint32_t *buckets = header + 4 + header[2] * (sizeof(ElfW(Addr)) / sizeof *header);
    const uint32_t *hashes = buckets + header[0];

    for (uint32_t i = buckets[hash % header[0]]; i != 0 && found == NULL;
         i = (hashes[i - header[1]] & 1) != 0 ? 0 : i + 1) {
        if ((hashes[i - header[1]] | 1) == (hash | 1))
            found = function_at(table, i, name);
    }
    return found;
}

static const struct link_map *own_object(void)
{
    const struct link_map *object = &_r_debug != NULL ? _r_debug.r_map : _dl_debug_addr->r_map;

    while (object->l_ld != _DYNAMIC)
        object = object->l_next;
    return object;
}

static void look_up(struct next_function *first, const struct next_function *end)
{
    for (const struct link_map *object = own_object()->l_next; object != NULL && first != end;
         object = object->l_next) {
        const struct symbol_table table = table_of(object);

        for (struct next_function *each = first; each != end; each++) {
            /* Partner: next_address. */
            void *found = kymo_load(&each->address) == NULL ? find_in(&table, each->name) : NULL;

            if (found != NULL)
                kymo_store(&each->address, found);
        }
    }
}

void *find_next_function(const char *name)
{
    struct next_function function = {name, NULL};

    look_up(&function, &function + 1);
    return function.address;
}

/* A program that looks for a function by name finds the agent's, even where libc has none. */
static long not_implemented(void)
{
    errno = ENOSYS;
    return -1;
}

static bool has_started;

/* All at once and early, since the list of objects is safe to read only while none is unloaded. */
__attribute__((constructor(101))) static void look_up_next_functions(void)
{
    look_up(__start_kymo_next, __stop_kymo_next);
    has_started = true;
}

/* The loader keeps its list as it is while it calls this. */
static int look_up_locked(struct dl_phdr_info *object, size_t size, void *function)
{
    (void)object, (void)size;
    look_up(function, (struct next_function *)function + 1);
    return 1;
}

void *look_up_late(struct next_function *function)
{
    Dl_info owner;

    if (has_started)
        dl_iterate_phdr(look_up_locked, function);
    else
        look_up(function, function + 1);

    void *address = kymo_load(&function->address);

    /* The address is kept, so a library that dlopen brought must stay, even after a dlclose. */
    if (has_started && address != NULL && dlopen != NULL && dladdr(address, &owner) != 0)
        dlopen(owner.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    return address != NULL ? address : (void *)(uintptr_t)not_implemented;
}
