/* What the readers of interpreters have in common. */
#ifndef KYMO_HOST_SYMBOLS_SCRIPTS_H
#define KYMO_HOST_SYMBOLS_SCRIPTS_H

#include "host/model/frame.h"
#include "host/proc/remote_memory.h"
#include "host/symbols/unwind.h"
#include "host/util/id_map.h"

struct script_frame {
    const struct frame *frame;
    /* An address in the native frame that runs it, or 0 if that is not known. */
    uint64_t stack_address;
};

/* Innermost first. The list holds a reference to each frame. */
typedef LIST(struct script_frame) script_frames;

void script_frames_free(script_frames *frames);

/* Makes a frame, with the flags that its file's path gives it. It frees both texts. */
const struct frame *make_script_frame(enum language language, char *function, char *file,
                                      uint32_t line);

/* FRAME_IS_RUNTIME or FRAME_IS_PACKAGE for the script or the library at this path, or else 0. */
uint32_t flags_of_path(const char *path, enum language language);

/* Frames by a hash of what they were made from. It starts as zeros, and its size is bounded. */
struct frame_cache {
    struct id_map position_by_key;
    LIST(const struct frame *) frames;
};

/* NULL if there is none. It is valid until the next call of cache_frame. */
const struct frame *cached_frame(const struct frame_cache *cache, uint64_t key);

/* Takes over the frame, and returns it. */
const struct frame *cache_frame(struct frame_cache *cache, uint64_t key, const struct frame *frame);
void frame_cache_free(struct frame_cache *cache);

#endif
