/* Follows the paths through the code of one ELF file. Addresses are those in the file. */
#ifndef KYMO_HOST_SYMBOLS_CODE_PATHS_H
#define KYMO_HOST_SYMBOLS_CODE_PATHS_H

#include "host/symbols/instruction.h"

/* It reads only the file, so the process may be gone. */
struct unwind_source source_of_file(struct elf_file *file);

/* Whether the code at `start` can come to the instruction that has `goal`, within so many calls. */
bool can_reach(struct elf_file *file, uint64_t start, uint64_t goal, uint32_t calls);

#endif
