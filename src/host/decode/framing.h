/*
 * The first pass over a stream. It reads the header, checks for damage, collects the metadata and
 * thread names, and indexes each processor's items. It looks only at markers, the few items that
 * have a framing role.
 */
#ifndef KYMO_HOST_DECODE_FRAMING_H
#define KYMO_HOST_DECODE_FRAMING_H

#include "host/decode/recording.h"

/* A thread's name, whose items are still being read. */
struct pending_name {
    bool is_open;
    uint64_t id;
    /* The position of its next item: in the stream, or among its processor's items. */
    uint64_t continues_at;
    struct item_string string;
};

struct processor_framing {
    /* Whether the next extent follows a gap, and how many items that lost. */
    bool in_gap;
    uint64_t lost;
    /* The newest extent waits here, as version 9's next chunk can show that it was overwritten. */
    struct extent pending;
    /* In a live stream, extents then wait here until their items can be given times. */
    LIST(struct extent) queue;
    /* The count of all its items so far, including pending and dropped ones. */
    uint64_t items;
    /* Version 9: the ring indexes of the latest chunk, and how many of its items are to come. */
    uint32_t tail;
    uint32_t head;
    uint64_t expected;
    struct pending_name created;
};

struct framing {
    struct recording *recording;
    struct item_reader *reader;
    struct diagnostics *diagnostics;
    struct processor_framing *processors;
    /* The processor of the open chunk, or NO_INDEX between chunks. */
    uint32_t processor;
    /* The offsets of the first item that is not yet in an extent, and not yet scanned. */
    uint64_t extent_start;
    uint64_t scanned;
    struct pending_name listed;
    struct note_assembly note;
    /* For kymo's streams: the number of the latest block, and whether damage came after it. */
    uint32_t last_block;
    bool after_damage;
};

/* header.c. The header ends at the first thread or chunk, whose offset is left in `body`. */
bool read_prefix(struct recording *recording, struct diagnostics *diagnostics);
bool read_header(struct recording *recording, struct item_reader *reader, uint64_t *body);

/* integrity.c. Frames a complete stream from `body` on, and warns of any damage. */
void frame_stream(struct recording *recording, struct item_reader *reader, uint64_t body);

/*
 * Returns where the first block of a kymo stream ends, or 0 if it is not whole. That is an error,
 * unless it is only cut short and the stream `may_grow`.
 */
uint64_t check_header_block(struct item_reader *reader, uint64_t body, bool may_grow,
                            struct diagnostics *diagnostics);

/* Frames a kymo stream's whole blocks, and advances `next`. False if the rest cannot be read. */
bool frame_blocks(struct framing *framing, uint64_t *next);

/* framing.c. Free `processors` afterwards. */
void framing_init(struct framing *framing, struct recording *recording, struct item_reader *reader,
                  struct diagnostics *diagnostics);

/* Frames the whole items from `start` to `end`. False if the rest of the stream cannot be read. */
bool frame_items(struct framing *framing, uint64_t start, uint64_t end);
bool frame_marker(struct framing *framing, uint64_t offset, struct item item);

/* Records that damage took an unknown number of items, of any processor, before the next ones. */
void frame_gap(struct framing *framing);

/* Moves a processor's pending extent to its index, or for a live stream to its queue. */
void flush_extent(struct framing *framing, uint32_t processor);

/* Warns, and makes a gap, if a version 9 chunk has fewer items than it announced. */
void check_chunk_is_whole(struct framing *framing, uint32_t processor, uint64_t offset);

/* Each ends a thread's name that is still open: the one in the header, or one after a create. */
void finish_listed_name(struct framing *framing);
void finish_created_name(struct framing *framing, struct pending_name *pending);

/* Ends every name and extent, at the end of a stream. */
void framing_finish(struct framing *framing);

/* marker_scan.c. Calls frame_marker for each marker in order. False if that is, or on an error. */
bool scan_markers(struct framing *framing, uint64_t start, uint64_t end);

#endif
