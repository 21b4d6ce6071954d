/*
 * A CTF folder that appears whole or not at all. Its files are written in a hidden folder, which
 * goes away on an error, an exit or a signal. There is one at a time.
 */
#ifndef KYMO_HOST_TRACE_FOLDER_H
#define KYMO_HOST_TRACE_FOLDER_H

#include "host/util/diagnostics.h"

/* The first line of metadata that kymo wrote, and the start of each of its streams. */
#define CTF_METADATA_START "/* CTF 1.8 */\n/* Written by kymo. */\n"
#define CTF_PACKET_START                                                                           \
    "\xc1\x1f\xfc\xc1"                                                                             \
    "\x6b\x79\x6d\x6f\x5d\x0e\x4a\x31\x9c\x47\x1b\xe2\x08\xa6\x73\xd5"
#define CTF_UUID "6b796d6f-5d0e-4a31-9c47-1be208a673d5"

/* The number that stands for the metadata file; streams have their own. */
#define TRACE_METADATA UINT32_MAX

struct trace_place {
    const char *path;
    /*
     * Otherwise the folder must be new, empty, or hold only a trace that kymo wrote. With this it
     * may hold other files too, which stay, and a trace of RTEMS's converter is replaced as well.
     */
    bool acts_as_rtems_converter;
};

/* Checks the place without writing, so that a mistake does not cost a long capture. */
bool may_write_trace(struct trace_place place, struct diagnostics *diagnostics);

bool trace_folder_begin(struct trace_place place, uint32_t streams,
                        struct diagnostics *diagnostics);

/* Returns 0 or an errno value. Any one thread may call it. */
int trace_folder_append(uint32_t file, const void *bytes, size_t size);

/* Puts the trace in place if it is whole and had no `write_error`, else drops it. */
bool trace_folder_end(bool is_whole, int write_error);

#endif
