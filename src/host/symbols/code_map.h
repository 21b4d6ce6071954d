/* Where a live process has its code, and from which files. */
#ifndef KYMO_HOST_SYMBOLS_CODE_MAP_H
#define KYMO_HOST_SYMBOLS_CODE_MAP_H

#include "host/proc/maps.h"
#include "host/proc/thread_state.h"
#include "host/symbols/module.h"

/* This tells a file from all others, and from what it was before a change. */
struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t changed_ns;
};

/* A file that watched processes run. It is open twice, so that two threads can work on it. */
struct code_file {
    struct file_identity identity;
    bool is_runtime;
    /* For unwinding. If it cannot be read this is NULL, and its addresses are offsets in the file.
     */
    struct elf_file *elf;
    /* For naming. */
    struct module *module;
    /* How many code maps have it. */
    size_t users;
};

/* The files of all watched processes. It starts as zeros. */
typedef LIST(struct code_file *) code_files;

void code_files_free(code_files *files);

struct code_range {
    /* NULL for code that was made at run time. */
    struct code_file *file;
    /* An address, less this, is as the file has it. */
    uint64_t bias;
    bool is_known;
};

/* It starts as zeros but for `files`. */
struct code_map {
    code_files *files;
    /* A thread that lived at the latest reading, since a process's first may be gone. */
    struct thread_id reader;
    uint64_t read_ns;
    struct maps maps;
    /* One for each mapping. Each is filled in when it is first needed. */
    struct code_range *ranges;
    /* All the files that it ever had, since samples point to them. */
    code_files used;
};

/* Keeps what it has if the process is gone. */
void code_map_read(struct code_map *map, struct thread_id reader);

/* NULL if there is no code there. */
const struct code_range *code_map_find(struct code_map *map, uint64_t address);

void code_map_free(struct code_map *map);

#endif
