/*
 * Copies firmware's region through a GDB server, and leaves the target as it was found.
 *
 * - QEMU 7 and older: Always: it announces the stop of a target that ran. With 7.2, on Cortex-M3
 *   and RV64.
 * - QEMU 8 and newer: If it announces the stop, or was started with -S or is at a breakpoint. Only
 *   as a mock.
 * - OpenOCD: After a breakpoint, a watchpoint or a step. Its halt looks like the halt on
 *   connecting. Only as a mock, written from its source.
 * - pyOCD: Never, and it resumes the target itself when its last client leaves, even with /halted.
 *   Start it with --persist, or it serves one connection. Only as a mock, written from its source.
 * - J-Link: Never. It may itself let the target run when the connection closes. No.
 *
 * - The target stands still for the whole copy, which also lengthens the run that it was in if the
 *   counter goes on meanwhile. top connects and copies twice a second. Other commands copy once,
 *   whatever --duration or --follow say.
 * - If the server is set not to halt, as by OpenOCD's -event gdb-attach {}, kymo reads each ring's
 *   head again after the copy, and leaves out exactly what was overwritten. It warns that totals
 *   are not of one moment.
 * - OpenOCD removes all breakpoints and watchpoints when any client connects.
 * - It is an error if a reply takes 5 s, memory comes at less than 1 KiB a second, or a reply is
 *   malformed.
 */
#ifndef KYMO_HOST_INPUT_GDB_SOURCE_H
#define KYMO_HOST_INPUT_GDB_SOURCE_H

#include "host/region/fault_stack.h"
#include "host/util/files.h"

#define GDB_SCHEME "gdb://"

bool is_gdb_source(const char *name);

/* Returns the region's stream. Close the blob even on an error. */
struct blob read_gdb_source(const char *name, struct firmware_layout layout,
                            struct diagnostics *diagnostics);

#endif
