/* What an ELF core file says of its process. Notes are read for 64-bit Linux only. */
#ifndef KYMO_HOST_REGION_CORE_FILE_H
#define KYMO_HOST_REGION_CORE_FILE_H

#include "host/region/fault_stack.h"
#include "host/util/files.h"

/* AArch64's x0 to x30 and sp. */
#define CORE_REGISTERS_MAX 32u

struct core_death {
    /* Zero if a debugger took the core of a process that could go on. */
    uint32_t signal;
    int32_t code;
    /* Zero unless the processor raised the signal. */
    uint64_t address;
    uint32_t thread;
    /* Indexed by DWARF number. They are read only for x86-64 and AArch64. */
    uint32_t register_count;
    uint64_t registers[CORE_REGISTERS_MAX];
    uint64_t pc;
    uint64_t sp;
};

struct core_segment {
    uint64_t address;
    uint64_t offset;
    /* This is less than its header says if the file is cut short. */
    uint64_t size;
};

struct address_range {
    uint64_t start;
    uint64_t end;
    bool is_executable;
};

/* Sorted by address. */
typedef LIST(struct address_range) range_list;

struct core_file {
    /* The caller keeps ownership of this. */
    struct blob file;
    /* An EM_ number. */
    unsigned machine;
    /* Zero if the core does not tell. */
    uint64_t pid;
    struct core_death death;
    bool is_truncated;
    LIST(struct core_segment) segments;
    /* The ranges that have a segment, even an empty one, and those that were mapped from files. */
    range_list mappings;
    range_list files;
    /* The region file that the process had mapped, or NULL. */
    char *region_path;
    /* The pid and the start time in that file's name. */
    uint64_t region_pid;
    uint64_t region_ns;
};

/* Whether these first bytes of a file are those of any ELF file, or of a core. */
bool is_elf(const uint8_t *bytes, size_t size);
bool is_elf_core(const uint8_t *bytes, size_t size);

/* It cannot fail: whatever is damaged or missing is left out. */
void core_file_open(struct core_file *core, struct blob file);
void core_file_close(struct core_file *core);

/* Copies the process's memory as far as the core has it without a gap, and returns how much. */
size_t core_read_memory(const struct core_file *core, uint64_t address, void *out, size_t size);

/* gdb gives no segment to what it leaves out, so there all of a mapped file counts as code. */
bool core_may_be_code(const struct core_file *core, uint64_t address);

/* Returns the stream of the core's region. `path` may be NULL. Close the blob even on an error. */
struct blob read_core(struct blob file, const char *path, const struct firmware_layout *layout,
                      struct diagnostics *diagnostics);

#endif
