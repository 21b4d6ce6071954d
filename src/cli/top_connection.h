/* The part of a top_source that reads a connection or a serial device. */
#ifndef KYMO_CLI_TOP_CONNECTION_H
#define KYMO_CLI_TOP_CONNECTION_H

#include "cli/top_source.h"

/* What has arrived is decoded after this long. */
#define STEP_NS UINT64_C(50000000)

/* `connection` is -1 after an error. `sender` is a word for what is at its other end. */
void open_connection(struct top_source *source, int connection, const char *sender);

/* Takes in what has arrived, and decodes it if that is due. It needs no open connection. */
void serve_connection(struct top_source *source, bool has_bytes);

void refresh_connection(struct top_source *source);
void close_connection(struct top_source *source);

#endif
