#include "host/run/archive.h"

#include "host/base/files.h"
#include "host/run/flight_stream.h"
#include "host/source/parts.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define IMAGES_KEPT 256u

/* Past this in all, the least telling keep only their last few events. */
#define WHOLE_BYTES_MAX (32u << 20)

/* No brief form is worth having of a smaller stream. */
#define BRIEF_FROM_BYTES (64u << 10)

struct archived_image {
    /* What makes it telling, in falling order. */
    bool is_launched;
    bool has_died;
    uint64_t longest_stall_ns;
    bool has_loop;
    uint64_t order;

    /* With --all-events, only those that have nothing to tell can be left out. */
    bool must_stay;
    bool is_on_disk;
    uint64_t stalls;
    struct blob stream;
    /* What can take the stream's place, or closed. */
    struct blob brief;
};

static int most_telling_first(const void *left, const void *right)
{
    const struct archived_image *a = left;
    const struct archived_image *b = right;
    const int reasons[] = {RISING(b->is_launched, a->is_launched), RISING(b->has_died, a->has_died),
                           RISING(b->longest_stall_ns, a->longest_stall_ns),
                           RISING(b->has_loop, a->has_loop)};

    for (size_t i = 0; i < COUNT_OF(reasons); i++) {
        if (reasons[i] != 0)
            return reasons[i];
    }
    return RISING(b->order, a->order);
}

/* A closed pipe and a request to end are how helpers go. */
static bool has_died(const struct image *image)
{
    int signal =
        image->status != STATUS_UNKNOWN && WIFSIGNALED(image->status) ? WTERMSIG(image->status) : 0;

    return (image->frozen.crash != NULL && image->frozen.crash->signal != 0) ||
           (signal != 0 && signal != SIGPIPE && signal != SIGTERM && signal != SIGINT);
}

static void leave_out(struct archive *archive, size_t most)
{
    for (size_t i = archive->kept.count; i-- > 0 && archive->kept.count > most;) {
        struct archived_image *least = &archive->kept.items[i];

        if (least->must_stay)
            continue;
        archive->left_out++;
        archive->stalls_left_out += least->stalls;
        if (least->longest_stall_ns > archive->longest_left_out_ns)
            archive->longest_left_out_ns = least->longest_stall_ns;
        blob_close(&least->stream);
        blob_close(&least->brief);
        *least = archive->kept.items[--archive->kept.count];
    }
}

static void shorten_streams(struct archive *archive)
{
    uint64_t bytes = 0;

    for (size_t i = 0; i < archive->kept.count; i++) {
        struct archived_image *kept = &archive->kept.items[i];

        if (kept->brief.descriptor < 0)
            continue;
        bytes += kept->stream.size;
        if (bytes > WHOLE_BYTES_MAX && i != 0) {
            blob_close(&kept->stream);
            kept->stream = kept->brief;
            kept->brief.descriptor = -1;
        }
    }
}

/* False if it has only a flight recording. */
static bool finish_following(struct image *image)
{
    /* A copy, since the writing empties it, and may fail half way. */
    struct note_list notes = copy_notes(&image->notes);

    if (image->follower != NULL &&
        !follower_finish(image->follower, &image->frozen, &notes, &image->stream))
        stop_following(image, errno);
    note_list_free(&notes);
    if (image->stream_error != 0)
        note_remark(image, "not every event of %s is kept, as TMPDIR could not take them: %s",
                    image->watch.process.name, strerror(image->stream_error));
    return image->follower != NULL;
}

static void write_last(struct archive *archive)
{
    struct image *image = archive->last;
    bool is_followed = finish_following(image);
    struct archived_image kept = {
        .is_launched = image->is_launched,
        .has_died = has_died(image),
        .longest_stall_ns = image->longest_stall_ns,
        .has_loop = image_has_loop(image),
        .order = archive->added++,
        .is_on_disk = is_followed,
        .stalls = image->stalls,
        .stream = is_followed ? image->stream : write_flight_stream(image, false),
        .brief.descriptor = -1,
    };

    image->stream.descriptor = -1;
    kept.must_stay = is_followed && (kept.has_loop || kept.has_died || has_sums(image));
    if (!is_followed && kept.stream.size > BRIEF_FROM_BYTES)
        kept.brief = write_flight_stream(image, true);
    *LIST_ADD(archive->kept) = kept;
    sort_items(archive->kept.items, archive->kept.count, sizeof kept, most_telling_first);
    shorten_streams(archive);
    image_close(image);
    archive->last = NULL;
}

void archive_add(struct archive *archive, struct image *image)
{
    if (archive->last != NULL)
        write_last(archive);
    leave_out(archive, IMAGES_KEPT - 1);
    archive->last = image;
}

struct blob archive_finish(struct archive *archive, struct diagnostics *diagnostics)
{
    struct blob joined = {.descriptor = -1};

    if (archive->last == NULL)
        return joined;
    if (archive->left_out != 0)
        ADD_NOTE(&archive->last->notes, KYMO_NOTE_LEFT_OUT, archive->left_out,
                 archive->stalls_left_out, archive->longest_left_out_ns);
    write_last(archive);

    size_t count = archive->kept.count;
    struct archived_image *kept = archive->kept.items;
    struct stream_part *parts = allocate(count, sizeof *parts);

    for (size_t i = 0; i < count; i++)
        parts[i] = (struct stream_part){kept[i].stream.descriptor, 0, kept[i].stream.size};
    if (count == 1) {
        joined = kept->stream;
        kept->stream.descriptor = -1;
    } else if (diagnostics->error == NULL) {
        joined.descriptor =
            kept->is_on_disk ? open_spill_file(diagnostics) : memfd_create("kymo", MFD_CLOEXEC);
        join_streams(parts, count, joined.descriptor, &joined.size, diagnostics);
    }
    for (size_t i = 0; i < count; i++) {
        blob_close(&kept[i].stream);
        blob_close(&kept[i].brief);
    }
    free(parts);
    free(kept);
    *archive = (struct archive){0};
    return joined;
}
