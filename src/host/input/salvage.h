/*
 * Plain Base64 has no checksum, and a loss shifts every item after it. This keeps what is whole,
 * finds the items again, and puts a remark where the damage was.
 */
#ifndef KYMO_HOST_INPUT_SALVAGE_H
#define KYMO_HOST_INPUT_SALVAGE_H

#include "host/input/plain_dump.h"

/* Needs the dump's first five fields. Returns the stream, and whether it ends as a dump does. */
struct blob salvage_dump(struct plain_dump *dump, bool *ends_in_fatal_event,
                         struct diagnostics *diagnostics);

#endif
