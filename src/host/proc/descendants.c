#include "host/proc/descendants.h"

#include "host/proc/processes.h"
#include "host/util/id_map.h"

#include <dirent.h>
#include <stdlib.h>

static void add_children(pid_list *pids, struct id_map *known, pid_t pid, const char *thread)
{
    char *name = format_text("task/%s/children", thread);
    char *children = read_proc(pid, name);
    char *next = children;

    for (long child; (child = strtol(next, &next, 10)) > 0;) {
        if (id_map_get(known, (uint64_t)child) != NO_INDEX)
            continue;
        id_map_put(known, (uint64_t)child, 0);
        *LIST_ADD(*pids) = (pid_t)child;
    }
    free(children);
    free(name);
}

void add_descendants(pid_list *pids)
{
    struct id_map known = {0};

    for (size_t i = 0; i < pids->count; i++)
        id_map_put(&known, (uint64_t)pids->items[i], 0);
    for (size_t i = 0; i < pids->count; i++) {
        char *path = format_text("/proc/%d/task", pids->items[i]);
        DIR *threads = opendir(path);

        for (const struct dirent *entry; threads != NULL && (entry = readdir(threads)) != NULL;) {
            if (entry->d_name[0] != '.')
                add_children(pids, &known, pids->items[i], entry->d_name);
        }
        if (threads != NULL)
            closedir(threads);
        free(path);
    }
    id_map_free(&known);
}
