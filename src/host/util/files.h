/* Whole reads and writes, and files for what does not fit in memory. Failures leave errno set. */
#ifndef KYMO_HOST_UTIL_FILES_H
#define KYMO_HOST_UTIL_FILES_H

#include "host/util/diagnostics.h"

#include <sys/stat.h>
#include <sys/types.h>

/* Sets this process up as the command needs. A program that it launches must not inherit that. */
void keep_to_ourselves(void);

/* Reads until `size` bytes or the end of the file. Returns the count, or -1. */
ssize_t read_at(int descriptor, void *buffer, size_t size, uint64_t offset);

bool write_at(int descriptor, const void *bytes, size_t size, uint64_t offset);

static inline bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* An unlinked file in TMPDIR, or -1 with an error. */
int open_spill_file(struct diagnostics *diagnostics);

/* write_at, with an error that says where the spill file is. */
bool write_spill(int descriptor, const void *bytes, size_t size, uint64_t offset,
                 struct diagnostics *diagnostics);

#endif
