/* One executable or library with its debug information, through libdw. */
#ifndef KYMO_HOST_SYMBOLS_ELF_FILE_H
#define KYMO_HOST_SYMBOLS_ELF_FILE_H

#include "host/util/id_map.h"
#include "host/util/memory.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Only one thread at a time may use it. Addresses are those in the ELF file. */
struct elf_file {
    struct Dwfl *session;
    struct Dwfl_Module *module;
    struct Elf *elf;
    /* This clears the low bit of a Thumb address, which only selects the instruction set. */
    uint64_t address_mask;
    /* In hex, and empty if it has none. */
    char *build_id;
    /* Set this to keep its debug information from being unpacked, which can take much memory. */
    bool skips_dwarf;
    /* The names of its imports, and their positions by address. They are listed when first needed.
     */
    bool has_listed_imports;
    LIST(const char *) imports;
    struct id_map import_by_address;
};

/* Returns NULL and a reason unless `path` is a linked ELF file. It finds debug files too. */
struct elf_file *elf_file_open(const char *path, const char **reason);
void elf_file_close(struct elf_file *file);

/* The symbol of the function or the variable at the address, and where it starts; or NULL. */
const char *elf_file_find_function(struct elf_file *file, uint64_t address, uint64_t *start);
const char *elf_file_find_variable(struct elf_file *file, uint64_t address, uint64_t *start);

/* Its address is 0 if there is none. */
struct elf_symbol {
    uint64_t address;
    uint64_t size;
};

/* Finds a function or a variable that the file defines: among those that it exports, or among all.
 */
struct elf_symbol elf_file_export(struct elf_file *file, const char *name);
struct elf_symbol elf_file_symbol(struct elf_file *file, const char *name);

/* The same for up to 64 names, in one pass. It leaves the entry of one that is not there. */
void elf_file_symbols(struct elf_file *file, const char *const *names, size_t count,
                      struct elf_symbol *symbols);

/* The lowest address of its code, and the one past the highest. */
void elf_file_code_range(struct elf_file *file, uint64_t *start, uint64_t *end);

/* The last function that begins at or before the address. It needs no symbols. */
bool elf_file_function_start(struct elf_file *file, uint64_t address, uint64_t *start);

/* Finds the ELF address of the code that is mapped from this file offset and size. */
bool elf_file_address_at(struct elf_file *file, uint64_t offset, uint64_t size, uint64_t *address);

/* Reads code from the file. Bytes past the end of its segment read as zeros. */
bool elf_file_read(struct elf_file *file, uint64_t address, void *bytes, size_t size);

/* The name of the function whose address the loader puts at `address`, or NULL. */
const char *elf_file_import_at(struct elf_file *file, uint64_t address);

/* Whether the address is in the RELRO segment, which only the loader writes. */
bool elf_file_is_relro(struct elf_file *file, uint64_t address);

/* The call frame information for an address, or NULL. The caller frees it. */
struct Dwarf_Frame_s *elf_file_frame_rule(struct elf_file *file, uint64_t address);

/* Each text belongs to the file, and is NULL where it is not known. */
struct source_place {
    const char *function;
    /* The compiler's working folder, for a file whose path is relative. */
    const char *folder;
    const char *file;
    int line;
};

#define INLINED_CALLS_MAX 64u

/*
 * Gives a place for each call that was inlined at the address, innermost first, and then one for
 * the function itself. The address of a function gets only the last. Returns how many.
 */
size_t elf_file_locate(struct elf_file *file, uint64_t address, bool is_function,
                       struct source_place places[INLINED_CALLS_MAX + 1]);

/* Whether the name is mangled as those of C++ and Rust are. It may be NULL. */
static inline bool is_mangled(const char *name)
{
    return name != NULL && name[0] == '_' && (name[1] == 'Z' || name[1] == 'R');
}

/* For a firmware fault: false if the code shows that the call at `call` cannot have led to `pc`. */
bool may_be_caller(struct elf_file *file, uint64_t pc, uint64_t call);

/* Whether Thumb code has a call that returns to the address. True for any other code. */
bool may_follow_call(struct elf_file *file, uint64_t address);

bool elf_file_is_aarch64(const struct elf_file *file);

#endif
