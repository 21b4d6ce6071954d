/* Keeps the file of -o current while the command runs. */
#include "host/run/archive.h"

#include "format/monotonic.h"
#include "host/export/output.h"
#include "host/util/table.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define INTERVAL_NS 1000000000u
/* A command that ends sooner than this needs no checkpoint. */
#define FIRST_NS 250000000u
#define RETRY_NS UINT64_C(5000000000)

#define EXTENSION ".kymo"

struct checkpoints {
    const char *path;
    uint64_t began_ns;
    /* While `is_writing`, only the writer thread may touch the fields below it. */
    bool is_writing;
    pthread_t writer;
    struct blob recording;
    bool has_failed;
};

struct checkpoints *checkpoints_open(const char *path)
{
    struct checkpoints *checkpoints = allocate(1, sizeof *checkpoints);

    checkpoints->path = path;
    checkpoints->began_ns = monotonic_ns() - (INTERVAL_NS - FIRST_NS);
    return checkpoints;
}

static void *write_checkpoint(void *context)
{
    struct checkpoints *checkpoints = context;
    struct diagnostics problems = {0};
    bool is_saved = save_whole_stream(checkpoints->path, checkpoints->recording, &problems);

    if (!is_saved && !checkpoints->has_failed)
        print_line(stderr, "kymo: %s; it will try again", problems.error);
    checkpoints->has_failed = !is_saved;
    blob_close(&checkpoints->recording);
    diagnostics_free(&problems);
    return NULL;
}

bool is_checkpoint_due(struct checkpoints *checkpoints, bool has_changed)
{
    uint64_t age_ns = monotonic_ns() - checkpoints->began_ns;

    if (checkpoints->is_writing && pthread_tryjoin_np(checkpoints->writer, NULL) != 0)
        return false;
    checkpoints->is_writing = false;
    return (has_changed && age_ns >= INTERVAL_NS) ||
           (checkpoints->has_failed && age_ns >= RETRY_NS);
}

void save_checkpoint(struct checkpoints *checkpoints, struct blob recording)
{
    checkpoints->began_ns = monotonic_ns();
    checkpoints->recording = recording;
    if (recording.descriptor < 0)
        return;
    checkpoints->is_writing =
        pthread_create(&checkpoints->writer, NULL, write_checkpoint, checkpoints) == 0;
    /* A service's limit on tasks may allow no further thread. */
    if (!checkpoints->is_writing)
        write_checkpoint(checkpoints);
}

void checkpoints_close(struct checkpoints *checkpoints)
{
    if (checkpoints != NULL && checkpoints->is_writing)
        pthread_join(checkpoints->writer, NULL);
    free(checkpoints);
}

void keep_previous_recording(const char *path)
{
    struct diagnostics ignored = {0};
    char *file = realpath(path, NULL);
    char *extension = file != NULL ? strrchr(file, '.') : NULL;
    size_t stem = extension != NULL && strcmp(extension, EXTENSION) == 0
                      ? (size_t)(extension - file)
                      : INT32_MAX;
    char *previous = file != NULL ? format_text("%.*s.previous" EXTENSION, (int)stem, file) : NULL;

    if (previous != NULL && can_save_stream(previous, &ignored))
        rename(file, previous);
    diagnostics_free(&ignored);
    free(previous);
    free(file);
}
