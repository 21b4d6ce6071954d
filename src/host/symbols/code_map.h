/* Where a live process has its code, and from which files. */
#ifndef KYMO_HOST_SYMBOLS_CODE_MAP_H
#define KYMO_HOST_SYMBOLS_CODE_MAP_H

#include "host/proc/thread_state.h"
#include "host/symbols/code_files.h"

struct code_range {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t device;
    uint64_t inode;
    /* Empty for memory that no file backs. */
    char *path;
    bool is_deleted;
    /* Set when an address in it is first asked for. The file stays NULL if it has none. */
    bool was_sought;
    struct code_file *file;
    uint64_t bias;
};

/* It starts as zeros but for `files`. */
struct code_map {
    struct code_files *files;
    /* A thread that lived at the latest reading, since a process's first may be gone. */
    struct thread_id reader;
    uint64_t read_ns;
    /* By rising address. */
    LIST(struct code_range) ranges;
    /* All that it ever had, as samples point to them. */
    LIST(struct code_file *) used;
};

/* `rights` is such as "rw-p". The range's path holds only during the call. */
typedef void range_visitor(void *context, struct code_range range, const char *rights);

/* Goes through all of a process's mappings. False if there is none, as when the thread is gone. */
bool visit_ranges(struct thread_id reader, range_visitor *visit, void *context);

/* Keeps what it has if the process is gone. */
void code_map_read(struct code_map *map, struct thread_id reader);

/* NULL if there is no code there. */
const struct code_range *code_map_find(struct code_map *map, uint64_t address);

void code_map_free(struct code_map *map);

#endif
