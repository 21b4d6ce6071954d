/* Where Linux programs keep their regions, for the library that makes them and the command. */
#ifndef KYMO_FORMAT_REGION_FILES_H
#define KYMO_FORMAT_REGION_FILES_H

#include "format/note.h"
#include "format/region.h"

#include <stdbool.h>
#include <stddef.h>

/*
 * A user's folder is the prefix and the user id, in the default parent. KYMO_DIR stands for that
 * folder, or for its parent if others can enter it.
 */
#define KYMO_DEFAULT_PARENT "/dev/shm"
#define KYMO_FOLDER_PREFIX "kymo-"

/*
 * A file is "<pid>-<uptime in ns>" and the suffix. Its program holds an exclusive flock on it,
 * which a mapping keeps until the program closes the region, calls exec or dies.
 */
#define KYMO_REGION_SUFFIX ".region"
#define KYMO_REGION_NAME_SIZE 48u

/* Where the folder cannot have its file, a program keeps a memfd of this name open and locked. */
#define KYMO_MEMORY_FILE_NAME "kymo-own" KYMO_REGION_SUFFIX

/* A file is empty and unlocked for an instant as it is made. After this long, its maker is dead. */
#define KYMO_EMPTY_FILE_GRACE_S 60

enum kymo_file_state {
    /* Not a region, so not for kymo to remove. */
    KYMO_FILE_FOREIGN,
    KYMO_FILE_IN_USE,
    KYMO_FILE_HALF_MADE,
    /* Its program ended well, but could no longer remove it. */
    KYMO_FILE_CLOSED,
    KYMO_FILE_DEAD
};

/* Whether the library could have given a file this name. */
static inline bool kymo_is_region_name(const char *name)
{
    const char *at = name;

    for (const char *separator = "-."; *separator != '\0'; separator++, at++) {
        const char *first = at;

        while (*at >= '0' && *at <= '9')
            at++;
        if (at == first || *at != *separator)
            return false;
    }
    return (size_t)(at - name) + sizeof KYMO_REGION_SUFFIX <= KYMO_REGION_NAME_SIZE &&
           __builtin_strcmp(at - 1, KYMO_REGION_SUFFIX) == 0;
}

/* For a file with such a name that no program holds. Reading its header gave `size` bytes. */
static inline enum kymo_file_state kymo_unlocked_file_state(const struct kymo_region_header *header,
                                                            ptrdiff_t size, int64_t age_s)
{
    static const struct kymo_region_header unwritten;

    if (size == 0)
        return age_s > KYMO_EMPTY_FILE_GRACE_S ? KYMO_FILE_HALF_MADE : KYMO_FILE_IN_USE;
    if (size != sizeof *header)
        return KYMO_FILE_FOREIGN;
    if (header->magic != KYMO_REGION_MAGIC)
        return __builtin_memcmp(header, &unwritten, sizeof *header) == 0 ? KYMO_FILE_HALF_MADE
                                                                         : KYMO_FILE_FOREIGN;
    if (header->version != 0 && !kymo_is_known_version(header->version))
        return KYMO_FILE_DEAD;
    if (header->started.uptime == 0)
        return KYMO_FILE_HALF_MADE;
    return header->ending == KYMO_ENDING_CLOSED ? KYMO_FILE_CLOSED : KYMO_FILE_DEAD;
}

#endif
