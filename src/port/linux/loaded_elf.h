/* What the headers of a loaded executable or library say about it. */
#ifndef KYMO_PORT_LOADED_ELF_H
#define KYMO_PORT_LOADED_ELF_H

#include "format/note.h"

struct kymo_loaded_elf {
    uintptr_t start;
    uintptr_t end;
    /* Around its executable segments. */
    uintptr_t code_start;
    uintptr_t code_end;
    /* Added to an address in the file to give the address in memory. */
    uintptr_t bias;
    uintptr_t build_id_address;
    size_t build_id_size;
    uint8_t build_id[KYMO_BUILD_ID_MAX];
};

/*
 * False unless an ELF header is mapped at `start`. Another thread may unload it meanwhile, so it is
 * read through `pipe_ends`, a non-blocking pipe, where a bad address is an error and not a crash.
 */
bool kymo_read_loaded_elf(const int pipe_ends[2], uintptr_t start, struct kymo_loaded_elf *elf);

#endif
