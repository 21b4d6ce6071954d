#include "host/export/metrics/metrics.h"

#include "format/region_files.h"
#include "host/profile/session.h"
#include "host/region/region_files.h"
#include "host/util/text.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *region_of(const char *path)
{
    char *name = region_name(path);
    char *suffix = strstr(name, KYMO_REGION_SUFFIX);

    if (suffix != NULL)
        *suffix = '\0';
    return name;
}

/* A file's name is a pid, a dash, and the uptime at which it was made. */
static uint64_t made_ns(const char *path)
{
    char *name = region_name(path);
    const char *dash = strchr(name, '-');
    uint64_t ns = dash != NULL ? strtoull(dash + 1, NULL, 10) : 0;

    free(name);
    return ns;
}

static int oldest_first(const void *left, const void *right)
{
    const char *a = *(char *const *)left;
    const char *b = *(char *const *)right;

    return made_ns(a) != made_ns(b) ? RISING(made_ns(a), made_ns(b)) : strcmp(a, b);
}

static uid_t owner_of(const char *path)
{
    struct stat status;

    return lstat(path, &status) == 0 ? status.st_uid : geteuid();
}

static struct metric_process *find_process(const struct metrics *metrics, const char *path)
{
    char *region = region_of(path);
    struct metric_process *found = NULL;

    for (size_t i = 0; i < metrics->processes.count && found == NULL; i++) {
        if (strcmp(metrics->processes.items[i].region, region) == 0 &&
            metrics->processes.items[i].owner == owner_of(path))
            found = &metrics->processes.items[i];
    }
    free(region);
    return found;
}

static struct metric_process *add_process(struct metrics *metrics, const struct watch *watch)
{
    struct metric_process *process = LIST_ADD(metrics->processes);
    char *name = text_from_bytes(watch->process.name, sizeof watch->process.name);
    char *label = label_value(name);

    process->region = region_of(watch->path);
    process->owner = owner_of(watch->path);

    /* Another user's series cannot pass for one of root's. */
    char *user =
        process->owner != geteuid() ? format_text(",uid=\"%u\"", process->owner) : copy_text("");

    process->labels = format_text("process=\"%s\",pid=\"%" PRIu64 "\",region=\"%s\"%s", label,
                                  watch->process.pid, process->region, user);
    free(user);
    free(label);
    free(name);
    return process;
}

static void free_process(struct metric_process *process)
{
    process_figures_free(&process->figures);
    free(process->labels);
    free(process->region);
}

/* Returns false if the region cannot be read. */
static bool take_figures(struct metrics *metrics, const struct watch *watch, bool is_stopped,
                         struct diagnostics *problems)
{
    struct metric_process *process = find_process(metrics, watch->path);
    struct snapshot snapshot;

    /* A link in the inner folder may have the same name. */
    if (process != NULL && process->is_read)
        return true;
    if (process == NULL && metrics->processes.count == METRIC_PROCESSES_MAX) {
        metrics->omitted_processes++;
        return true;
    }

    bool is_read = take_snapshot(&snapshot, watch, DEFAULT_STALL_NS, problems);

    if (is_read) {
        process = process != NULL ? process : add_process(metrics, watch);
        process->is_listed = process->is_read = true;
        process->is_stopped = is_stopped;
        process_figures_update(&process->figures, snapshot.profile);
    }
    snapshot_free(&snapshot);
    return is_read;
}

static void read_region(struct metrics *metrics, const char *path, struct diagnostics *diagnostics)
{
    struct metric_process *known = find_process(metrics, path);
    struct diagnostics problems = {0};
    struct watch watch;

    bool is_open = watch_listed_file(&watch, path, &problems);
    enum kymo_ending ending = is_open ? watch_ending(&watch) : KYMO_ENDINGS;

    if (is_open && !is_live_ending(ending)) {
        /* If the file has gone meanwhile, its program left nothing behind. */
        metrics->regions[ending] += access(path, F_OK) == 0;
    } else if (is_open && take_figures(metrics, &watch, ending == KYMO_ENDING_STOPPED, &problems)) {
        metrics->regions[ending]++;
    } else if (faccessat(AT_FDCWD, path, F_OK, AT_SYMLINK_NOFOLLOW) == 0) {
        /* It may be readable again, and its counters must then go on from where they were. */
        if (known != NULL)
            known->is_listed = true;
        metrics->unreadable_regions++;
        if (problems.is_out_of_space)
            fail_with(diagnostics, "%s: %s", path, problems.error);
        else
            warn_user(diagnostics, "%s: %s", path, problems.error);
    }
    watch_close(&watch);
    diagnostics_free(&problems);
}

static void forget_unlisted(struct metrics *metrics)
{
    size_t kept = 0;

    for (size_t i = 0; i < metrics->processes.count; i++) {
        if (metrics->processes.items[i].is_listed)
            metrics->processes.items[kept++] = metrics->processes.items[i];
        else
            free_process(&metrics->processes.items[i]);
    }
    metrics->processes.count = kept;
}

void metrics_collect(struct metrics *metrics, struct diagnostics *diagnostics)
{
    path_list paths = list_regions(geteuid() == 0);
    path_list newcomers = {0};

    *metrics = (struct metrics){.processes = metrics->processes};
    for (size_t i = 0; i < metrics->processes.count; i++)
        metrics->processes.items[i].is_listed = metrics->processes.items[i].is_read = false;

    /* Processes that have series keep them. Free places go to the oldest new processes. */
    sort_items(paths.items, paths.count, sizeof *paths.items, oldest_first);
    for (size_t i = 0; i < paths.count; i++) {
        if (find_process(metrics, paths.items[i]) != NULL)
            read_region(metrics, paths.items[i], diagnostics);
        else
            *LIST_ADD(newcomers) = paths.items[i];
    }
    forget_unlisted(metrics);
    for (size_t i = 0; i < newcomers.count; i++)
        read_region(metrics, newcomers.items[i], diagnostics);
    free(newcomers.items);
    path_list_free(&paths);
}

void metrics_free(struct metrics *metrics)
{
    for (size_t i = 0; i < metrics->processes.count; i++)
        free_process(&metrics->processes.items[i]);
    free(metrics->processes.items);
}
