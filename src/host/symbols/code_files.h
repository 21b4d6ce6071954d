/* The files that watched processes run, each opened once, and the names of places in them. */
#ifndef KYMO_HOST_SYMBOLS_CODE_FILES_H
#define KYMO_HOST_SYMBOLS_CODE_FILES_H

#include "host/decode/noted_stalls.h"
#include "host/symbols/elf_file.h"
#include "host/util/id_map.h"

/* Tells a file from all others, and from what it was before a change. */
struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t changed_ns;
};

struct code_file {
    struct file_identity identity;
    char *name;
    /* NULL if it cannot be read. Its addresses are then offsets in the file. */
    struct elf_file *elf;
    bool is_runtime;
    /* The code maps that have it. */
    size_t users;
    /* Each has the frames of one address: several where calls were inlined. */
    struct id_map place_by_address;
    LIST(struct stall_stack) places;
};

/* It starts as zeros. */
struct code_files {
    LIST(struct code_file *) list;
};

/* NULL if it is not there. */
struct code_file *find_code_file(const struct code_files *files, struct file_identity identity);

/* Opens `path`, which may be NULL. Files that have no user may be closed to make room. */
struct code_file *add_code_file(struct code_files *files, struct file_identity identity,
                                const char *name, const char *path);

void code_files_free(struct code_files *files);

/*
 * The frames at an address as the file has it. With `is_function` there is one, which has no line.
 * They hold until the next call for that file.
 */
const struct stall_stack *name_place(struct code_file *file, uint64_t address, bool is_function);

/* Adds a frame with a copy of the text. */
void add_stall_frame(struct stall_stack *stack, struct stall_frame frame);

/* For a stack that owns its texts. */
void stall_stack_free(struct stall_stack *stack);

/* Goes on from `hash`, which is 0 at first. */
uint64_t hash_bytes(uint64_t hash, const void *bytes, size_t size);

#endif
