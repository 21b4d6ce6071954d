#include "cli/command.h"
#include "host/region/region_files.h"
#include "host/util/table.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

struct cleaning {
    const struct options *options;
    struct diagnostics *diagnostics;
    struct table table;
    uint64_t files;
    uint64_t bytes;
    /* For each source, whether it named a dead region. */
    bool *is_found;
};

/* Parses "N" or "pid:N". Returns 0 for anything else. */
static pid_t pid_of(const char *source)
{
    size_t scheme = strlen(PID_SCHEME);

    return parse_pid(strncmp(source, PID_SCHEME, scheme) == 0 ? source + scheme : source);
}

static bool check(struct options *options)
{
    for (size_t i = 0; i < options->source_count; i++) {
        if (pid_of(options->sources[i]) == 0)
            return usage_error("clean takes process ids, not \"%s\"", options->sources[i]);
    }
    return true;
}

static bool is_chosen(struct cleaning *cleaning, uint64_t pid)
{
    bool chosen = cleaning->options->source_count == 0;

    for (size_t i = 0; i < cleaning->options->source_count; i++) {
        if ((uint64_t)pid_of(cleaning->options->sources[i]) == pid)
            chosen = cleaning->is_found[i] = true;
    }
    return chosen;
}

static struct short_text size_text(uint64_t bytes)
{
    struct short_text size;

    snprintf(size.text, sizeof size.text, "%.1f MiB", (double)bytes / (1 << 20));
    return size;
}

static void add_row(struct cleaning *cleaning, const struct dead_region *region, const char *path)
{
    char *pid = format_text("%" PRIu64, region->pid);

    if (cleaning->files++ == 0)
        table_add_headings(&cleaning->table, "pid|name|size|file");
    table_add(&cleaning->table, pid);
    table_add(&cleaning->table, region->name[0] != '\0' ? region->name : "-");
    table_add(&cleaning->table, size_text(region->size).text);
    table_add(&cleaning->table, path);
    cleaning->bytes += region->size;
    free(pid);
}

static void clean_file(struct cleaning *cleaning, const char *path)
{
    struct dead_region region;

    if (!is_dead_region(path, &region) || !is_chosen(cleaning, region.pid))
        return;
    if (cleaning->options->is_dry_run || unlink(path) == 0)
        add_row(cleaning, &region, path);
    else if (errno != ENOENT)
        fail_with(cleaning->diagnostics, "cannot remove %s: %s", path, strerror(errno));
}

static enum exit_status run(struct session *session, const struct options *options)
{
    struct cleaning cleaning = {
        .options = options,
        .diagnostics = session->diagnostics,
        .table.alignments = "rlrl",
        .is_found = allocate(options->source_count + 1, sizeof(bool)),
    };
    path_list paths = list_region_files();
    char *folder = region_folder();

    session->name = clean_command.name;
    for (size_t i = 0; i < paths.count; i++)
        clean_file(&cleaning, paths.items[i]);
    table_print(&cleaning.table, stdout);
    print_line(stdout, "%s %s dead region%s, %s, from %s",
               options->is_dry_run ? "Would remove" : "Removed", count_text(cleaning.files).text,
               plural(cleaning.files), size_text(cleaning.bytes).text, folder);
    for (size_t i = 0; i < options->source_count; i++) {
        if (!cleaning.is_found[i])
            fail_with(session->diagnostics, "process %d has no dead region; kymo ps lists them",
                      pid_of(options->sources[i]));
    }
    free(folder);
    path_list_free(&paths);
    free(cleaning.is_found);
    return STATUS_FINE;
}

const struct command clean_command = {
    .name = "clean",
    .summary = "Remove the regions that this user's dead programs left",
    .synopsis = "[pid:N]... [--dry-run]",
    .examples = "  # See what would go\n"
                "  kymo clean --dry-run\n"
                "  # Remove only what one program left\n"
                "  kymo clean pid:4243\n",
    .takes = TAKES(DRY_RUN),
    .source_use = SOURCE_MANY,
    .check = check,
    .run = run,
};
