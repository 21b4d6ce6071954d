/*
 * Turns any SOURCE into the raw bytes of one record stream, in a file that can seek.
 *
 * A source is unwrapped in steps, each from one file to the next: capture, decompress, find the
 * dump's lines, decode them. input/dump.h describes the last two. Where plain Base64 is damaged,
 * the reader looks bit by bit for the place from which the items are likely again, judged by the
 * items before. Firmware's live stream is rebuilt from its whole blocks by serial_line.c, for files
 * and for top alike, so the decoder always gets a header.
 */
#ifndef KYMO_HOST_INPUT_SOURCE_H
#define KYMO_HOST_INPUT_SOURCE_H

#include "host/input/gdb_source.h"
#include "host/input/parts.h"
#include "host/util/text.h"

#include <sys/types.h>

/* How to read a source. With all zeros, the whole input is read, and the last dump of a log. */
struct source_choice {
    /* The dump or the boot to read, counted from 1. */
    uint64_t dump;
    bool prefers_first_dump;
    /* With either of these, a live process is followed instead of being copied once. */
    uint64_t duration_ns;
    bool follows;
    /* For a live process: the callbacks that sample its stalls, or NULL, and the threshold. */
    const struct sampler_hooks *sampler;
    uint64_t stall_ns;
    bool no_stop;
    /* The most bytes of input to read. */
    uint64_t limit;
    /* An empty file to receive a connection or a pipe, in place of a spill file; or NULL. */
    const int *capture_file;
    /* For a GDB server, and for the stack of a fault in an image. */
    struct firmware_layout layout;
};

struct source {
    /* The input itself if it is a raw stream that can seek. */
    struct blob stream;
    /* Where the dump begins in a console log; zero for a raw stream. */
    uint64_t first_line;
    /* The user or a limit ended the input, so a cut at its end is not damage. */
    bool was_stopped;
    /* It was rebuilt from firmware's serial stream, whose gaps have already been reported. */
    bool is_from_line;
    /* For one process of several: its place in the file, which is borrowed. Otherwise NULL. */
    const struct part *part;
};

enum source_kind {
    SOURCE_FAILED,
    /* A region whose process may be alive: pid:N, a region under kymo run, or a region file. */
    SOURCE_WATCH,
    /* tcp://HOST:PORT, or a serial device. */
    SOURCE_CONNECTION,
    /* gdb://HOST:PORT. Like a file, it is not opened until it is read. */
    SOURCE_GDB,
    /* Any other path, or "-" for standard input. */
    SOURCE_FILE
};

struct connection {
    /* It does not block. */
    int descriptor;
    /* "server" or "device", for messages. */
    const char *sender;
};

struct watch;

/*
 * Decides what a SOURCE name means, and opens `watch` or `connection` for the caller to close. What
 * it does not open is left as zeros or -1. A file is not opened: source_open reads it.
 */
enum source_kind source_attach(const char *name, struct watch *watch, struct connection *connection,
                               struct diagnostics *diagnostics);

/* Reads any kind of source to its end, and unwraps it. Close the source either way. */
bool source_open(struct source *source, const char *name, const struct source_choice *choice,
                 struct diagnostics *diagnostics);
void source_close(struct source *source);

/* read_at, for the bytes of the stream. */
ssize_t read_stream(const struct source *source, void *buffer, size_t size, uint64_t offset);

/* Opens a file or copies a pipe, without unwrapping it. Close the blob either way. */
struct blob open_text_file(const char *path, struct diagnostics *diagnostics);

struct place_text {
    char text[80];
};

/* Where a byte of the stream is in the input, for a message. */
struct place_text source_place(const struct source *source, uint64_t offset);

#endif
