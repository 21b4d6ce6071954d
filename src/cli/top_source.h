/* Where kymo top's figures come from: a region, a connection or a finished recording. */
#ifndef KYMO_CLI_TOP_SOURCE_H
#define KYMO_CLI_TOP_SOURCE_H

#include "cli/command.h"
#include "host/decode/live_stream.h"
#include "host/input/serial_line.h"
#include "host/sampler/watcher.h"
#include "host/top/figures.h"

struct top_source {
    struct session *session;
    uint64_t stall_ns;
    struct window window;
    /* As of the latest refresh. */
    struct top_figures figures;

    /* For a region. */
    struct watch watch;
    /* These are NULL unless the program was alive when kymo top started. */
    struct sampler *sampler;
    struct watcher *watcher;

    /* For a GDB server, which is visited at each refresh. The name is NULL otherwise. */
    const char *gdb_name;
    struct firmware_layout layout;

    /* For a connection. The descriptor is -1 if there is none, or once it is closed. */
    int connection;
    const char *sender;
    struct live_stream *stream;
    /* Input goes to both `stream` and `line`, until it is known to be firmware's or not. */
    struct serial_line line;
    uint64_t shown_boot;
    bool has_prefix;
    struct analysis *analysis;
    uint64_t heard_ns;
    uint64_t stepped_ns;
    uint64_t unstepped_bytes;
    const char *ending;
};

/* Opens the source and takes its first figures. Close it even if this fails. */
bool top_source_open(struct top_source *source, struct session *session,
                     const struct options *options);

/* Waits briefly or until `other` is readable, and samples the process or reads the connection. */
void top_source_wait(struct top_source *source, int other);

void top_source_refresh(struct top_source *source);

/* Ends a connection, so that the next refresh has the events that were held back. */
void top_source_hang_up(struct top_source *source, const char *ending);

/* Moves the latest warnings to the session, and frees the source. */
void top_source_close(struct top_source *source);

/* What has arrived is decoded after this long. */
#define STEP_NS UINT64_C(50000000)

/* `sender` names the other end in messages. */
void open_connection(struct top_source *source, int connection, const char *sender);

/* Takes in what has arrived, and decodes it if that is due. It needs no open connection. */
void serve_connection(struct top_source *source, bool has_bytes);

void refresh_connection(struct top_source *source);
void close_connection(struct top_source *source);

#endif
