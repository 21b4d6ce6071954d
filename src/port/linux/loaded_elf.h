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

/* Copies some of this process's memory. False if it is not mapped. */
typedef bool kymo_peek(uintptr_t address, void *out, size_t size);

/* False unless an ELF header is mapped at `start`. Under the port's lock. */
bool kymo_read_loaded_elf(kymo_peek *peek, uintptr_t start, struct kymo_loaded_elf *elf);

#endif
