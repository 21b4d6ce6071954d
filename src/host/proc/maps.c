#include "host/proc/maps.h"

#include "host/proc/processes.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysmacros.h>

#define DELETED " (deleted)"

static void add_mapping(struct maps *maps, char *line)
{
    struct mapping mapping = {0};
    unsigned major;
    unsigned minor;
    int path_at = 0;

    if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %x:%x %" SCNu64 " %n", &mapping.start,
               &mapping.end, mapping.rights, &mapping.offset, &major, &minor, &mapping.inode,
               &path_at) != 7)
        return;

    char *tail = line + strlen(line) - strlen(DELETED);

    mapping.device = makedev(major, minor);
    mapping.path = line + path_at;
    mapping.is_deleted = tail > mapping.path && strcmp(tail, DELETED) == 0;
    if (mapping.is_deleted)
        *tail = '\0';
    *LIST_ADD(maps->list) = mapping;
}

struct maps read_maps(pid_t thread)
{
    struct maps maps = {.text = read_proc(thread, "maps")};

    for (char *rest = maps.text; rest != NULL;)
        add_mapping(&maps, strsep(&rest, "\n"));
    return maps;
}

void maps_free(struct maps *maps)
{
    free(maps->list.items);
    free(maps->text);
    *maps = (struct maps){0};
}

static int compare_to_mapping(const void *address, const void *item)
{
    const struct mapping *mapping = item;

    return *(const uint64_t *)address < mapping->start ? -1
                                                       : *(const uint64_t *)address >= mapping->end;
}

const struct mapping *find_mapping(const struct maps *maps, uint64_t address)
{
    return maps->list.count != 0 ? bsearch(&address, maps->list.items, maps->list.count,
                                           sizeof *maps->list.items, compare_to_mapping)
                                 : NULL;
}
