/*
 * Decompresses gzip, zlib, zstd, xz and lz4 data into a spill file.
 *
 * A cut or damaged gzip file gives every byte before the fault. The others lose the block that it
 * is in: 64 KiB of xz, 128 KiB of zstd, and up to 4 MiB of lz4. Damage that only the final checksum
 * reveals has no known place.
 */
#ifndef KYMO_HOST_INPUT_DECOMPRESS_H
#define KYMO_HOST_INPUT_DECOMPRESS_H

#include "host/util/files.h"

enum decompress_status {
    DECOMPRESS_COMPLETE,
    DECOMPRESS_CUT,
    /* The data is invalid, or its checksum is wrong. */
    DECOMPRESS_DAMAGED
};

/* `output` has all that could be decompressed, whatever the status. The caller closes it. */
struct decompressed {
    struct blob output;
    enum decompress_status status;
    uint64_t input_used;
};

/* Reads zlib or gzip data. It adds no warning. */
struct decompressed inflate_blob(struct blob input, struct diagnostics *diagnostics);

/* Whether these bytes, however few, can be the start of a record stream in zlib's format. */
bool may_inflate_to_stream(const uint8_t *bytes, size_t size);

/* Whether a file that begins with these bytes is one for decompress_file. */
bool is_compressed_file(const uint8_t *bytes, size_t size);

/* Warns of damage, and of a cut unless `may_be_cut` is set. Close the blob either way. */
struct blob decompress_file(struct blob file, bool may_be_cut, struct diagnostics *diagnostics);

#endif
