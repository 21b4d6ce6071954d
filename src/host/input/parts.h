/*
 * A recording of several processes. It has a stream of contents, which lists the parts, and then
 * one part for each process.
 *
 * - In a part's first two blocks, which say whose it is: That part.
 * - Elsewhere in a part, or a cut: The blocks that it touches. If bytes are missing or added, the
 *   parts are found by their first bytes.
 * - In the contents: Nothing, but each part is then read only up to its own first damage.
 */
#ifndef KYMO_HOST_INPUT_PARTS_H
#define KYMO_HOST_INPUT_PARTS_H

#include "host/util/files.h"

typedef LIST(uint32_t) check_list;

/* A part that was found in a recording. */
struct part {
    uint64_t offset;
    uint64_t size;
    /* The checksum of each of its blocks. Empty if the contents are damaged. */
    check_list checks;
};

typedef LIST(struct part) part_list;

bool has_contents(struct blob file);

/* For a file that has contents. After damage it searches for the parts, and warns. */
part_list find_parts(struct blob file, struct diagnostics *diagnostics);

void part_list_free(part_list *parts);

/* A part that is to be written: where to read one complete stream that kymo made. */
struct stream_part {
    int descriptor;
    uint64_t offset;
    uint64_t size;
};

/*
 * Writes from the start of `descriptor`, a file that can seek, and gives the size. A single part is
 * only copied. False, with an error, if there is none, or if one is no stream.
 */
bool join_streams(const struct stream_part *parts, size_t count, int descriptor, uint64_t *size,
                  struct diagnostics *diagnostics);

#endif
