#include "host/source/run_regions.h"

#include "format/handover.h"
#include "format/region_files.h"
#include "host/base/files.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#define MEMFD_PREFIX "/memfd:" KYMO_RUN_PREFIX

/* The part of a socket's name after the pid. */
static char *folder_tag(void)
{
    char *folder = region_folder();
    char *tag = format_text("-%08lx-", crc32_z(0, (const uint8_t *)folder, strlen(folder)));

    free(folder);
    return tag;
}

char *name_run_socket(uint64_t random)
{
    char *tag = folder_tag();
    char *name = format_text(KYMO_RUN_PREFIX "%d%s%016" PRIx64, getpid(), tag, random);

    free(tag);
    return name;
}

static bool names_region(const char *link)
{
    return strncmp(link, MEMFD_PREFIX, strlen(MEMFD_PREFIX)) == 0 &&
           strstr(link, KYMO_REGION_SUFFIX) != NULL;
}

bool is_run_region(const char *path)
{
    char link[128] = "";

    return strncmp(path, "/proc/", 6) == 0 && readlink(path, link, sizeof link - 1) > 0 &&
           names_region(link);
}

static void list_held_by(path_list *paths, long holder)
{
    char *folder = format_text("/proc/%ld/fd", holder);
    struct stat status;
    DIR *descriptors =
        stat(folder, &status) == 0 && status.st_uid == geteuid() ? opendir(folder) : NULL;

    for (const struct dirent *entry; descriptors != NULL && (entry = readdir(descriptors));) {
        char *path = format_text("%s/%s", folder, entry->d_name);

        if (is_run_region(path))
            *LIST_ADD(*paths) = path;
        else
            free(path);
    }
    if (descriptors != NULL)
        closedir(descriptors);
    free(folder);
}

/* A program that records by itself is listed once, by its own region. */
static bool is_listed(const path_list *paths, const char *run_region)
{
    struct kymo_region_header header = {0};
    int file = open(run_region, O_RDONLY | O_CLOEXEC);

    if (file >= 0) {
        read_at(file, &header, sizeof header, 0);
        close(file);
    }
    for (size_t i = 0; i < paths->count; i++) {
        const char *name = strrchr(paths->items[i], '/') + 1;

        if (kymo_is_region_name(name) ? strtoull(name, NULL, 10) == header.process.pid
                                      : strcmp(paths->items[i], run_region) == 0)
            return true;
    }
    return false;
}

void list_run_regions(path_list *paths)
{
    FILE *sockets = fopen("/proc/net/unix", "re");
    char *tag = folder_tag();
    path_list found = {0};
    char line[256];

    while (sockets != NULL && fgets(line, sizeof line, sockets) != NULL) {
        char *rest = strstr(line, " @" KYMO_RUN_PREFIX);
        long holder = rest != NULL ? strtol(rest + strlen(" @" KYMO_RUN_PREFIX), &rest, 10) : 0;

        if (holder > 0 && strncmp(rest, tag, strlen(tag)) == 0)
            list_held_by(&found, holder);
    }
    for (size_t i = 0; i < found.count; i++) {
        char *path = found.items[i];

        if (is_listed(paths, path))
            free(path);
        else
            *LIST_ADD(*paths) = path;
    }
    if (sockets != NULL)
        fclose(sockets);
    free(found.items);
    free(tag);
}

char *find_run_region(const char *mapped_path, uint64_t inode)
{
    path_list held = {0};
    char *found = NULL;
    struct stat status;

    if (names_region(mapped_path))
        list_held_by(&held, strtol(mapped_path + strlen(MEMFD_PREFIX), NULL, 10));
    for (size_t i = 0; i < held.count && found == NULL; i++) {
        if (stat(held.items[i], &status) == 0 && status.st_ino == inode)
            found = format_text("%s", held.items[i]);
    }
    path_list_free(&held);
    return found;
}
