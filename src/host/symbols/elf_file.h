/* One executable or library with its debug information, through libdw. */
#ifndef KYMO_HOST_SYMBOLS_ELF_FILE_H
#define KYMO_HOST_SYMBOLS_ELF_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct elf_file;

/* NULL, and a reason, unless `path` is a linked ELF file. Separate debug files are found too. */
struct elf_file *elf_file_open(const char *path, const char **reason);
void elf_file_close(struct elf_file *file);

/* Keeps it from asking a debuginfod server, which can take minutes. */
void elf_file_stay_offline(struct elf_file *file);

/* Keeps unwinding from unpacking its debug information, which can take tens of megabytes. */
void elf_file_skip_dwarf(struct elf_file *file);
bool elf_file_uses_dwarf(const struct elf_file *file);

struct Dwfl_Module *elf_file_module(const struct elf_file *file);

/* The size of the build id, which is 0 if there is none. */
size_t elf_file_build_id(struct elf_file *file, const uint8_t **bytes);

/*
 * "function at file.c:line", or as much of it as is known, for an address as the file has it. NULL
 * if nothing is known. The caller frees it. A function's own address names that function, and any
 * other the innermost that was inlined there.
 */
char *elf_file_describe(struct elf_file *file, uint64_t address, bool is_function);

/* Without Thumb's low bit. */
uint64_t elf_file_code_address(const struct elf_file *file, uint64_t address);

/* The function's symbol and where it starts, or NULL. The name is the file's. */
const char *elf_file_find_symbol(struct elf_file *file, uint64_t address, uint64_t *start);

/* Only the symbol that covers it, which needs no debug information to be unpacked. */
char *elf_file_symbol(struct elf_file *file, uint64_t address);

/* As elf_file_describe, for the place of the inlined call that is 1 or more steps further out. */
char *elf_file_describe_caller(struct elf_file *file, uint64_t address, unsigned steps_out);

/* The address, as the file has it, of a mapping of its code with this offset and size. */
bool elf_file_address_at(struct elf_file *file, uint64_t offset, uint64_t size, uint64_t *address);

/* Whether only the loader writes there, as to the addresses of other files' functions. */
bool elf_file_is_relro(struct elf_file *file, uint64_t address);

/* The call frame information for an address, or NULL. The caller frees it. */
struct Dwarf_Frame_s *elf_file_frame_rule(struct elf_file *file, uint64_t address);

/* The last function that begins at or before the address. It needs no symbols. */
bool elf_file_function_start(struct elf_file *file, uint64_t address, uint64_t *start);
/* "table_lock" or "server+0x28" for an address in a variable, else NULL. The caller frees it. */
char *elf_file_describe_data(struct elf_file *file, uint64_t address);

#endif
