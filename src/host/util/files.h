/* Whole reads and writes, and files for what does not fit in memory. Failures leave errno set. */
#ifndef KYMO_HOST_UTIL_FILES_H
#define KYMO_HOST_UTIL_FILES_H

#include "host/util/diagnostics.h"

#include <sys/stat.h>
#include <sys/types.h>

/* Changes this process's signals and environment. Call it only after launching a program. */
void configure_own_process(void);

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

#define BLOB_BUFFER_SIZE (64u << 10)

struct blob {
    /* -1 once closed. */
    int descriptor;
    uint64_t size;
};

void blob_close(struct blob *blob);

/*
 * If the bytes are all zero, extends the file from `end` with a hole, which takes no room on disk.
 * Most of a core file is zeros. Returns false if the caller has to write the bytes.
 */
bool append_hole(int descriptor, const uint8_t *bytes, size_t size, uint64_t end);

/* Every failure below leaves an error in the diagnostics, and later calls then do nothing. */

struct blob_reader {
    struct blob blob;
    struct diagnostics *diagnostics;
    uint64_t start;
    size_t size;
    uint8_t buffer[BLOB_BUFFER_SIZE];
};

/* The caller frees it. It does not own the blob. */
struct blob_reader *blob_reader_open(struct blob blob, struct diagnostics *diagnostics);

/* Points `bytes` at `offset`. Returns how many follow: at least `least`, unless the blob ends. */
size_t blob_peek(struct blob_reader *reader, uint64_t offset, size_t least, const uint8_t **bytes);

struct blob_writer {
    /* Its size includes what is still in the buffer. */
    struct blob blob;
    struct diagnostics *diagnostics;
    size_t buffered;
    uint8_t buffer[BLOB_BUFFER_SIZE];
};

/* Writes to a new spill file. */
struct blob_writer *blob_writer_open(struct diagnostics *diagnostics);
void blob_write(struct blob_writer *writer, const void *bytes, size_t size);

/* Frees the writer. The caller closes the blob. */
struct blob blob_writer_finish(struct blob_writer *writer);

#endif
