/* From whatever the user names to the raw bytes of one record stream, in a file that can seek. */
#ifndef KYMO_HOST_SOURCE_H
#define KYMO_HOST_SOURCE_H

#include "host/base/diagnostics.h"
#include "host/base/text.h"

#include <sys/types.h>

struct source {
    /* The input itself if it is a raw stream that can seek, else a spill file. */
    int descriptor;
    uint64_t size;
    /* Where the dump begins in a console log; zero for a raw stream. */
    uint64_t first_line;
    /* The input file, so that no output replaces it. */
    dev_t device;
    ino_t inode;
};

/* `name` is a path, or "-" for standard input. */
bool source_open(struct source *source, const char *name, struct diagnostics *diagnostics);
void source_close(struct source *source);

struct place_text {
    char text[80];
};

/* Where a byte of the stream is in the input, for a message. */
struct place_text source_place(const struct source *source, uint64_t offset);

#endif
