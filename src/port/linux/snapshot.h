/*
 * A copy of the recording, and writing it out. The copy comes first, since writers would overtake a
 * reader that waits for a disk or a console. All of this is safe in a signal handler.
 */
#ifndef KYMO_PORT_SNAPSHOT_H
#define KYMO_PORT_SNAPSHOT_H

#include "core/dump.h"
#include "core/recorder.h"
#include "output_file.h"

/* A snapshot has its own mapping, since a signal handler has no heap and little stack. */
struct kymo_snapshot {
    size_t mapped_size;
    struct kymo_region_view frozen;
    struct kymo_output_file file;
    struct kymo_dumper dumper;
    struct kymo_deflater deflater;
    uint64_t cursor[KYMO_CURSOR_SIZE_MAX / 8];
    uint8_t buffer[256 << 10];
    _Alignas(128) uint8_t region[];
};

/* It takes no memory until it is used. NULL without address space. */
struct kymo_snapshot *kymo_map_snapshot(const struct kymo_recorder *recorder);

bool kymo_snapshot_fits(const struct kymo_snapshot *snapshot, const struct kymo_recorder *recorder);

/* These three return 0 or a negative errno value. The first needs `region` to be zeros. */
int kymo_take_snapshot(struct kymo_snapshot *snapshot, const struct kymo_recorder *recorder,
                       enum kymo_ending ending);
int kymo_save_snapshot(struct kymo_snapshot *snapshot, const char *path);
int kymo_dump_snapshot(struct kymo_snapshot *snapshot, size_t format, uint64_t most_items,
                       kymo_write_function *write, void *context);

#endif
