/* The first pass: sorts a stream's items into processors, and takes out all that frames them. */
#ifndef KYMO_HOST_FRAMING_H
#define KYMO_HOST_FRAMING_H

#include "host/decode/recording.h"

/* A thread's name that is still arriving. */
struct pending_name {
    bool is_open;
    uint64_t id;
    /* Where its next item must be: a stream offset, or a processor's item count. */
    uint64_t continues_at;
    struct item_string string;
};

struct processor_framing {
    /* The next extent follows a gap, which lost this many. */
    bool in_gap;
    uint64_t lost;
    /* The newest extent stays here, as version 9's next chunk can show that some of it is wrong. */
    struct extent held;
    /* All its items so far, held or dropped too. */
    uint64_t items;
    /* Version 9: the latest chunk's ends, and its items that were promised and have not come. */
    uint32_t tail;
    uint32_t head;
    uint64_t owed;
    struct pending_name created;
};

struct framing {
    struct recording *recording;
    struct item_reader *reader;
    struct diagnostics *diagnostics;
    struct processor_framing *processors;
    /* The processor of the open chunk, or NO_INDEX between chunks. */
    uint32_t processor;
    /* Where the items that are not yet in an extent begin. */
    uint64_t extent_start;
    /* The items before this have been looked at. */
    uint64_t passed;
    struct pending_name listed;
    struct note_assembly note;
    /* For kymo's streams: the number of the latest block, and whether damage came after it. */
    uint32_t last_block;
    bool after_damage;
    /* More of the stream may come, so a block that is cut short is waited for. */
    bool is_live;
};

/* Frames everything from `body` on. Problems end up in the reader's diagnostics. */
void frame_stream(struct recording *recording, struct item_reader *reader, uint64_t body);

/* Frames the whole items from `start` to `end`. False if the rest of the stream cannot be read. */
bool frame_items(struct framing *framing, uint64_t start, uint64_t end);

/* Damage took an unknown number of items, of any processor, from before the next frame_items. */
void frame_gap(struct framing *framing);

/* Puts the processor's newest extent into its list. */
void release_extent(struct framing *framing, uint32_t processor);

/* Warns, and makes a gap, if a version 9 chunk lacks items that it promised. */
void check_chunk_is_whole(struct framing *framing, uint32_t processor, uint64_t offset);

/* For an item that begins or continues a thread's name. */
void frame_thread_item(struct framing *framing, enum role role, uint64_t data, uint64_t offset);

/* Each ends a name that is still open: the one in the header, or one after a create. */
void finish_listed_name(struct framing *framing);
void finish_created_name(struct framing *framing, struct pending_name *pending);

/* For RTEMS's streams: frames all, and judges the end. */
void frame_rtems_stream(struct framing *framing, uint64_t body);

/* For kymo's streams: frames each block that its sync record proves whole. */
void frame_blocks(struct framing *framing, uint64_t body);

/* Its two steps. The first returns where the header's block ends, or 0 if it is not whole. */
uint64_t check_header_block(struct framing *framing, uint64_t body);

/* Moves `next` past what it has dealt with. False if the rest of the stream cannot be read. */
bool frame_blocks_from(struct framing *framing, uint64_t *next);

#endif
