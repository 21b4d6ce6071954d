#include "host/symbols/perf_map.h"

#include "format/note.h"
#include "host/proc/processes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define ENTRIES_MAX (1u << 20)
#define FILE_BYTES_MAX (256L << 20)
#define LINE_BYTES (KYMO_FRAME_TEXT_MAX + 40u)

/* The time of day at which the process began, rounded down to a second. */
static time_t began_at(pid_t pid)
{
    struct timespec uptime;

    clock_gettime(CLOCK_BOOTTIME, &uptime);
    return time(NULL) - uptime.tv_sec - 1 +
           (time_t)(process_status(pid).start_time / (uint64_t)sysconf(_SC_CLK_TCK));
}

/* Anyone can write to /tmp, and an earlier process with this pid may have left a file there. */
static FILE *open_map(struct thread_id id)
{
    char *folder = format_text("/proc/%d", id.thread);
    char *path = format_text("%s/root/tmp/perf-%" PRIu64 ".map", folder,
                             innermost_id(id.process, id.process));
    struct stat file;
    struct stat process;
    bool is_own = lstat(path, &file) == 0 && stat(folder, &process) == 0 && S_ISREG(file.st_mode) &&
                  (file.st_uid == process.st_uid || file.st_uid == 0) &&
                  file.st_mtime >= began_at(id.process);
    int descriptor = is_own ? open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK) : -1;

    free(path);
    free(folder);
    return descriptor >= 0 ? require_memory(fdopen(descriptor, "r")) : NULL;
}

/* A line has a start and a size in hex, and then a name. */
void perf_map_update(struct perf_map *map, struct thread_id id)
{
    char line[LINE_BYTES];

    if (map->file == NULL)
        map->file = open_map(id);
    if (map->file == NULL || fseek(map->file, map->read_size, SEEK_SET) != 0)
        return;
    for (bool begins = true; map->entries.count < ENTRIES_MAX && map->read_size < FILE_BYTES_MAX &&
                             fgets(line, sizeof line, map->file) != NULL && !feof(map->file);) {
        char *next;
        uint64_t start = strtoull(line, &next, 16);
        uint64_t size = strtoull(next, &next, 16);

        if (begins && size - 1 < UINT32_MAX && *next == ' ') {
            *LIST_ADD(map->entries) = (struct perf_map_entry){
                start, (uint32_t)size, (uint32_t)(map->read_size + (next + 1 - line))};
            frame_cache_free(&map->cache);
        }
        begins = strchr(line, '\n') != NULL;
        map->read_size = ftell(map->file);
    }
}

const struct frame *perf_map_frame(struct perf_map *map, uint64_t address)
{
    const struct frame *frame = cached_frame(&map->cache, address);
    char name[LINE_BYTES];

    /* Code may take the place of older code, so the latest line holds. */
    for (size_t i = map->entries.count; frame == NULL && i-- > 0;) {
        const struct perf_map_entry *entry = &map->entries.items[i];

        if (address - entry->start >= entry->size ||
            fseek(map->file, entry->name_offset, SEEK_SET) != 0 ||
            fgets(name, sizeof name, map->file) == NULL)
            continue;
        name[strcspn(name, "\r\n")] = '\0';
        frame = cache_frame(
            &map->cache, address,
            frame_make((struct frame){name, .language = LANGUAGE_GENERATED,
                                      .function_id = (uint32_t)(hash_text(0, name) >> 32)}));
    }
    return frame;
}

void perf_map_free(struct perf_map *map)
{
    if (map->file != NULL)
        fclose(map->file);
    free(map->entries.items);
    frame_cache_free(&map->cache);
}
