/* Segments, notes, the way to a region file, and reading the process's memory. */
#include "host/region/core_file.h"
#include "regions.h"

#include <fcntl.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    if (!is_elf_core(bytes, size))
        return -1;

    struct blob file = {open(as_file(bytes, size), O_RDONLY), size};
    struct core_file core;
    uint8_t stack[512];

    core_file_open(&core, file);
    if (core_read_memory(&core, core.death.sp, stack, sizeof stack) > sizeof stack)
        abort();
    core_file_close(&core);
    blob_close(&file);
    report_on(bytes, size);
    return 0;
}
