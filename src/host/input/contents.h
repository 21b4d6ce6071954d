/* Finds the parts of a recording of several processes, by its contents or, after damage, by search.
 */
#ifndef KYMO_HOST_INPUT_CONTENTS_H
#define KYMO_HOST_INPUT_CONTENTS_H

#include "format/stream_writer.h"
#include "host/util/blob.h"

/* A stream's header, which many share, and the block that names its process. */
#define OPENING_BLOCKS 2u

typedef LIST(uint32_t) check_list;

struct part {
    uint64_t offset;
    uint64_t size;
    /* Of its blocks, by number. Empty if the contents are damaged. */
    check_list checks;
};

typedef LIST(struct part) part_list;

/* Puts the header of the contents into a buffer that has room for it. */
struct kymo_stream_writer start_contents(uint8_t *buffer, size_t size);

/* The first `most` checks that the stream at `offset` claims. The caller frees the items. */
check_list read_block_checks(struct blob_reader *reader, uint64_t offset, uint64_t end,
                             size_t most);

bool has_contents(struct blob file);

/* For a file that has contents. It warns of damage to them, and of parts that are missing. */
part_list find_parts(struct blob file, struct diagnostics *diagnostics);

void part_list_free(part_list *parts);

#endif
