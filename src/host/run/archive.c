#include "host/run/archive.h"

#include "format/monotonic.h"
#include "host/input/parts.h"
#include "host/run/flight_recording.h"
#include "host/util/files.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define INSTANCES_KEPT 256u

/* Once the streams add up to this, those of lower priority keep only their last few events. */
#define WHOLE_BYTES_MAX (32u << 20)

/* A stream smaller than this needs no brief form. */
#define BRIEF_FROM_BYTES (64u << 10)

/* Once a checkpoint has this many bytes, its remaining instances are in brief form. */
#define CHECKPOINT_BYTES_MAX (4u << 20)
#define REFRESH_BUDGET_NS 5000000u

struct archived_instance {
    /* These decide its priority, the most important first. */
    bool is_launched;
    bool has_died;
    uint64_t longest_stall_ns;
    bool has_loop;
    uint64_t order;

    /* With --all-events, an instance that has a loop, a death or --events counts is always kept. */
    bool must_stay;
    bool is_on_disk;
    uint64_t stalls;
    struct blob stream;
    /* A brief form that can replace the stream. It is closed if there is none. */
    struct blob brief;
    /* In a checkpoint: the instance, if its stream is not yet written. */
    struct instance *instance;
};

static int by_priority(const void *left, const void *right)
{
    const struct archived_instance *a = left;
    const struct archived_instance *b = right;
    const int reasons[] = {RISING(b->is_launched, a->is_launched), RISING(b->has_died, a->has_died),
                           RISING(b->longest_stall_ns, a->longest_stall_ns),
                           RISING(b->has_loop, a->has_loop)};

    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        if (reasons[i] != 0)
            return reasons[i];
    }
    return RISING(b->order, a->order);
}

/* SIGPIPE, SIGTERM and SIGINT are the usual ways for helper processes to end. */
bool has_died(const struct instance *instance)
{
    int signal = instance->status != STATUS_UNKNOWN && WIFSIGNALED(instance->status)
                     ? WTERMSIG(instance->status)
                     : 0;

    return has_crashed(&instance->frozen) ||
           (signal != 0 && signal != SIGPIPE && signal != SIGTERM && signal != SIGINT);
}

static void count_left_out(struct left_out_instances *left_out,
                           const struct archived_instance *instance)
{
    left_out->count++;
    left_out->stalls += instance->stalls;
    if (instance->longest_stall_ns > left_out->longest_stall_ns)
        left_out->longest_stall_ns = instance->longest_stall_ns;
}

static void note_left_out(const struct left_out_instances *left_out, struct note_list *notes)
{
    if (left_out->count != 0)
        ADD_NOTE(notes, left_out, .processes = left_out->count, .stalls = left_out->stalls,
                 .longest_stall_ns = left_out->longest_stall_ns);
}

static void leave_out(struct archive *archive, size_t most)
{
    for (size_t i = archive->kept.count; i-- > 0 && archive->kept.count > most;) {
        struct archived_instance *least = &archive->kept.items[i];

        if (least->must_stay)
            continue;
        count_left_out(&archive->left_out, least);
        blob_close(&least->stream);
        blob_close(&least->brief);
        *least = archive->kept.items[--archive->kept.count];
    }
}

static void shorten_streams(struct archive *archive)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < archive->kept.count; i++) {
        struct archived_instance *kept = &archive->kept.items[i];

        if (kept->brief.descriptor < 0 || kept->is_on_disk)
            continue;
        bytes += kept->stream.size;
        if (bytes > WHOLE_BYTES_MAX && i != 0) {
            blob_close(&kept->stream);
            kept->stream = kept->brief;
            kept->brief.descriptor = -1;
        }
    }
}

/* Completes the stream of --all-events. False if the instance has only a flight recording. */
static bool finish_following(struct instance *instance)
{
    /* Writing empties the list of notes and may fail half way, so it gets a copy. */
    struct note_list notes = {0};

    append_notes(&notes, &instance->notes);
    if (instance->follower != NULL &&
        !follower_finish(instance->follower, &instance->frozen, &notes, &instance->stream))
        stop_following(instance, errno);
    note_list_free(&notes);
    if (instance->stream_error != 0)
        note_remark(&instance->notes,
                    "not every event of %s is kept, as TMPDIR could not take them: %s",
                    instance->watch.process.name, strerror(instance->stream_error));
    return instance->follower != NULL;
}

static struct archived_instance rank(struct instance *instance, uint64_t order)
{
    return (struct archived_instance){
        .is_launched = instance->is_launched,
        .has_died = instance->frozen.header != NULL && has_died(instance),
        .longest_stall_ns = instance->longest_stall_ns,
        .has_loop = instance_has_loop(instance),
        .order = order,
        .stalls = instance->stalls,
        .brief.descriptor = -1,
    };
}

static void write_last(struct archive *archive)
{
    struct instance *instance = archive->last;
    struct diagnostics *diagnostics = instance->settings->diagnostics;
    struct archived_instance kept = rank(instance, archive->added++);

    kept.is_on_disk = finish_following(instance);
    kept.must_stay = kept.is_on_disk && (kept.has_loop || kept.has_died || has_sums(instance));
    kept.stream = kept.is_on_disk ? instance->stream
                                  : write_flight_stream(instance, STREAM_WHOLE, NULL, diagnostics);
    instance->stream.descriptor = -1;
    if (kept.stream.size > BRIEF_FROM_BYTES)
        kept.brief = write_flight_stream(instance, STREAM_BRIEF, NULL, diagnostics);
    *LIST_ADD(archive->kept) = kept;
    sort_items(archive->kept.items, archive->kept.count, sizeof kept, by_priority);
    shorten_streams(archive);
    instance_close(instance);
    archive->last = NULL;
}

void archive_add(struct archive *archive, struct instance *instance)
{
    if (archive->last != NULL)
        write_last(archive);
    leave_out(archive, INSTANCES_KEPT - 1);
    archive->last = instance;
}

static struct blob join_instances(const struct archived_instance *instances, size_t count, int file,
                                  struct diagnostics *diagnostics)
{
    struct stream_part *parts = allocate(count, sizeof *parts);
    struct blob joined = {file, 0};

    for (size_t i = 0; i < count; i++)
        parts[i] =
            (struct stream_part){instances[i].stream.descriptor, 0, instances[i].stream.size};
    join_streams(parts, count, file, &joined.size, diagnostics);
    free(parts);
    return joined;
}

/* Rewrites the cached summary. After the deadline, it does so only if the instance has changed. */
static struct blob summary_of(struct instance *instance, enum stream_detail detail,
                              const struct note_list *notes, uint64_t deadline_ns)
{
    struct diagnostics problems = {0};

    if (notes != NULL || instance->summary.descriptor < 0 || monotonic_ns() < deadline_ns ||
        watcher_version(instance->watcher) != instance->summary_version) {
        blob_close(&instance->summary);
        instance->summary = write_flight_stream(instance, detail, notes, &problems);
    }
    if (problems.error != NULL)
        blob_close(&instance->summary);
    diagnostics_free(&problems);
    return instance->summary;
}

/* The run's notes go into the first instance whose stream is not yet written. */
static struct blob join_checkpoint(struct archived_instance *instances, size_t count,
                                   const struct note_list *notes)
{
    struct diagnostics problems = {0};
    struct instance *with_notes = NULL;
    uint64_t deadline_ns = monotonic_ns() + REFRESH_BUDGET_NS;
    uint64_t bytes = 0;

    for (size_t i = 0; i < count; i++) {
        struct archived_instance *part = &instances[i];

        if (part->instance != NULL) {
            with_notes = with_notes != NULL ? with_notes : part->instance;
            part->stream = summary_of(part->instance,
                                      bytes > CHECKPOINT_BYTES_MAX ? STREAM_BRIEF : STREAM_SUMMARY,
                                      part->instance == with_notes ? notes : NULL, deadline_ns);
        } else if (part->brief.descriptor >= 0 &&
                   bytes + part->stream.size > CHECKPOINT_BYTES_MAX) {
            part->stream = part->brief;
        }
        bytes += part->stream.size;
    }

    struct blob joined =
        join_instances(instances, count, memfd_create("kymo", MFD_CLOEXEC), &problems);

    if (with_notes != NULL)
        blob_close(&with_notes->summary);
    if (problems.error != NULL)
        blob_close(&joined);
    diagnostics_free(&problems);
    return joined;
}

struct blob archive_checkpoint(struct archive *archive, const instance_list *live,
                               const struct note_list *notes)
{
    LIST(struct archived_instance) all = {0};
    struct left_out_instances left_out = archive->left_out;
    struct note_list all_notes = {0};

    for (size_t i = 0; i < archive->kept.count; i++)
        *LIST_ADD(all) = archive->kept.items[i];
    for (size_t i = 0; i < live->count + (archive->last != NULL); i++) {
        struct instance *instance = i < live->count ? live->items[i] : archive->last;

        *LIST_ADD(all) = rank(instance, UINT64_MAX - i);
        all.items[all.count - 1].instance = instance;
    }
    sort_items(all.items, all.count, sizeof *all.items, by_priority);
    for (; all.count > INSTANCES_KEPT; all.count--)
        count_left_out(&left_out, &all.items[all.count - 1]);
    append_notes(&all_notes, notes);
    note_left_out(&left_out, &all_notes);

    struct blob joined =
        all.count != 0 ? join_checkpoint(all.items, all.count, &all_notes) : (struct blob){-1, 0};

    note_list_free(&all_notes);
    free(all.items);
    return joined;
}

struct blob archive_finish(struct archive *archive, const struct note_list *notes,
                           struct diagnostics *diagnostics)
{
    struct blob joined = {.descriptor = -1};

    if (archive->last == NULL)
        return joined;
    append_notes(&archive->last->notes, notes);
    note_left_out(&archive->left_out, &archive->last->notes);
    write_last(archive);

    size_t count = archive->kept.count;
    struct archived_instance *kept = archive->kept.items;

    if (count == 1) {
        joined = kept->stream;
        kept->stream.descriptor = -1;
    } else if (diagnostics->error == NULL) {
        joined = join_instances(kept, count,
                                kept->is_on_disk ? open_spill_file(diagnostics)
                                                 : memfd_create("kymo", MFD_CLOEXEC),
                                diagnostics);
    }
    for (size_t i = 0; i < count; i++) {
        blob_close(&kept[i].stream);
        blob_close(&kept[i].brief);
    }
    free(kept);
    *archive = (struct archive){0};
    return joined;
}
