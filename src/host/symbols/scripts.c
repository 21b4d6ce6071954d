#include "host/symbols/scripts.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define CACHED_MAX 4096u

void script_frames_free(script_frames *frames)
{
    for (size_t i = 0; i < frames->count; i++)
        frame_release(frames->items[i].frame);
    free(frames->items);
    *frames = (script_frames){0};
}

uint32_t flags_of_path(const char *path, enum language language)
{
    /* The first that matches holds. */
    static const struct {
        const char *pattern;
        enum language language;
        uint32_t flags;
    } kinds[] = {
        {"*/site-packages/*", LANGUAGES, FRAME_IS_PACKAGE},
        {"*/dist-packages/*", LANGUAGES, FRAME_IS_PACKAGE},
        {"*/node_modules/*", LANGUAGES, FRAME_IS_PACKAGE},
        {"/usr/*/nodejs/*", LANGUAGES, FRAME_IS_PACKAGE},
        {"*/lib*/python3*/*", LANGUAGES, FRAME_IS_RUNTIME},
        {"<frozen *", LANGUAGE_PYTHON, FRAME_IS_RUNTIME},
        {"node:*", LANGUAGE_JAVASCRIPT, FRAME_IS_RUNTIME},
        {"*/lib*/lib*", LANGUAGE_NATIVE, FRAME_IS_RUNTIME},
    };

    for (size_t i = 0; path != NULL && i < COUNT_OF(kinds); i++) {
        if ((kinds[i].language == LANGUAGES || kinds[i].language == language) &&
            fnmatch(kinds[i].pattern, path, 0) == 0)
            return kinds[i].flags;
    }
    return 0;
}

const struct frame *make_script_frame(enum language language, char *function, char *file,
                                      uint32_t line)
{
    /* The folder is no part of the id, since it changes from one release to the next. */
    uint64_t id = hash_text(hash_text(0, function), basename(file));
    const struct frame *frame = frame_make((struct frame){
        function, file, line, .language = language, .flags = flags_of_path(file, language),
        .function_id = (uint32_t)(id >> 32)});

    free(function);
    free(file);
    return frame;
}

const struct frame *cached_frame(const struct frame_cache *cache, uint64_t key)
{
    uint32_t position = id_map_get(&cache->position_by_key, key);

    return position != NO_INDEX ? cache->frames.items[position] : NULL;
}

const struct frame *cache_frame(struct frame_cache *cache, uint64_t key, const struct frame *frame)
{
    if (cache->frames.count == CACHED_MAX)
        frame_cache_free(cache);
    id_map_put(&cache->position_by_key, key, cache->frames.count);
    return *LIST_ADD(cache->frames) = frame;
}

void frame_cache_free(struct frame_cache *cache)
{
    LIST_FREE_EACH(cache->frames, frame_release);
    id_map_free(&cache->position_by_key);
    *cache = (struct frame_cache){0};
}
