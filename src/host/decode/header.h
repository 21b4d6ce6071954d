/* The start of a stream: its byte format, version and target. */
#ifndef KYMO_HOST_HEADER_H
#define KYMO_HOST_HEADER_H

#include "host/decode/recording.h"

bool read_prefix(struct recording *recording, struct diagnostics *diagnostics);

/* Reads up to the first thread or chunk, whose offset it leaves in `body`. */
bool read_header(struct recording *recording, struct item_reader *reader, uint64_t *body);

#endif
