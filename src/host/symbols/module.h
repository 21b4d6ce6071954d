/* The symbolizer: from an address in an executable or a library to frames. */
#ifndef KYMO_HOST_SYMBOLS_MODULE_H
#define KYMO_HOST_SYMBOLS_MODULE_H

#include "host/model/frame.h"
#include "host/symbols/elf_file.h"
#include "host/util/id_map.h"

/* One thread at a time may use it. */
struct module {
    /* NULL for firmware, whose addresses need no module to go with them. */
    char *path;
    /* In hex, and empty if it has none. */
    char *build_id;
    /* NULL if the file is not available. Frames then have only the module and the offset. */
    struct elf_file *file;
    struct id_map position_by_address;
    LIST(const struct stack *) cache;
};

/* Takes over `file`. */
struct module *module_open(const char *path, const char *build_id, struct elf_file *file);
void module_close(struct module *module);

/* Whether the path is that of the C library, the kernel's code or kymo's. */
bool is_runtime_path(const char *path);

enum address_kind {
    /* An instruction. It has a frame for each call that was inlined there. */
    ADDRESS_OF_PLACE,
    /* The start of a function, as a pointer to it has. It has one frame. */
    ADDRESS_OF_FUNCTION,
    /* The start of a function, standing for an unknown place in it. Its frame has no line. */
    ADDRESS_IN_FUNCTION,
    /* An instruction that is named by its symbol alone, which saves reading any DWARF. */
    ADDRESS_IN_SYMBOL,
    ADDRESS_KINDS
};

/* Returns the frames at an ELF address. They are valid until the next call for this module. */
const struct stack *module_frames(struct module *module, uint64_t offset, enum address_kind kind);

/* "table_lock" or "server+0x28" for an address in a variable, else NULL. The caller frees it. */
char *module_variable(struct module *module, uint64_t offset);

#endif
