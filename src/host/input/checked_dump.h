/* A plain dump that kymo wrote. Its sync records say what is whole, so nothing is guessed. */
#ifndef KYMO_HOST_INPUT_CHECKED_DUMP_H
#define KYMO_HOST_INPUT_CHECKED_DUMP_H

#include "host/input/plain_dump.h"

bool is_checked_dump(const struct plain_dump *dump);

/* Writes the blocks that are whole, back in step. Returns whether the last of them is. */
bool copy_whole_blocks(const struct plain_dump *dump, struct blob_writer *out);

#endif
