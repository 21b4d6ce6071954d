/* Maps a live process's code addresses to the files that they come from. */
#ifndef KYMO_HOST_SYMBOLS_CODE_MAP_H
#define KYMO_HOST_SYMBOLS_CODE_MAP_H

#include "host/proc/maps.h"
#include "host/proc/thread_state.h"
#include "host/symbols/module.h"
#include "host/symbols/python/python.h"
#include "host/symbols/v8/v8.h"
#include "host/symbols/x86_code.h"

/* This identifies a file, and changes when the file is modified. */
struct file_identity {
    uint64_t device;
    uint64_t inode;
    uint64_t changed_ns;
};

/* A file that watched processes run. It is open twice, so that two threads can work on it. */
struct code_file {
    struct file_identity identity;
    bool is_runtime;
    /* This is for unwinding. If the file is unreadable it is NULL, and addresses are offsets. */
    struct elf_file *elf;
    /* This is for naming frames. */
    struct module *module;
    /* How many code maps have it. */
    size_t users;
    /* Whether it has an interpreter, and the address of its `environ`, if that was looked into. */
    bool is_probed;
    bool is_python;
    bool is_v8;
    struct python_symbols python;
    struct v8_symbols v8;
    uint64_t environment;
};

/* The files of all watched processes. It starts as zeros. */
typedef LIST(struct code_file *) code_files;

void code_files_free(code_files *files);

struct code_range {
    /* NULL for code that was generated at run time. */
    struct code_file *file;
    /* Subtract this from an address in memory to get the address in the ELF file. */
    uint64_t bias;
    bool is_known;
};

/* Set `files`, and leave the rest as zeros. */
struct code_map {
    code_files *files;
    /* A thread that was alive at the latest read, since the main thread may have exited. */
    struct thread_id reader;
    uint64_t read_ns;
    struct maps maps;
    /* One for each mapping. Each is filled in when it is first needed. */
    struct code_range *ranges;
    /* Every file that the map has ever had, since samples point to them. */
    code_files used;
    struct jump_cache jumps;
};

/* Reads the process's mappings again. It keeps the old ones if the process is gone. */
void code_map_read(struct code_map *map, struct thread_id reader);

/* NULL if there is no code there. */
const struct code_range *code_map_find(struct code_map *map, uint64_t address);

/* A variable's place. Its module is NULL, and its offset is the address, if no file has it. */
struct data_place {
    struct module *module;
    uint64_t offset;
};

struct data_place code_map_find_data(struct code_map *map, uint64_t address);

void code_map_free(struct code_map *map);

#endif
