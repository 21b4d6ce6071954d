#include "host/run/family.h"

#include "format/monotonic.h"
#include "host/base/text.h"
#include "host/source/processes.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct image *find_image(const struct family *family, pid_t pid, bool of_agent)
{
    for (size_t i = 0; i < family->images.count; i++) {
        struct image *image = family->images.items[i];

        if (image->arrival.pid == pid && is_agents(image) == of_agent)
            return image;
    }
    return NULL;
}

bool is_in_family(const struct family *family, pid_t pid)
{
    return pid == family->launched || find_image(family, pid, true) != NULL;
}

static void take_out(struct family *family, const struct image *image)
{
    size_t kept = 0;

    for (size_t i = 0; i < family->images.count; i++) {
        struct image *other = family->images.items[i];

        if (other->own == image)
            other->own = NULL;
        if (other != image)
            family->images.items[kept++] = other;
    }
    family->images.count = kept;
}

/* A fork that only leads to an exec is not a process to the user. */
static bool is_worth_keeping(const struct image *image)
{
    bool was_on_its_way = image->arrival.kind == KYMO_FORKED_AGENT_REGION &&
                          image->frozen.header->ending == KYMO_ENDING_REPLACED;

    if (image_is_redundant(image))
        return has_sums(image) || image->frozen.crash->signal != 0;
    return !was_on_its_way || image_has_loop(image);
}

/* `image` may be NULL. */
static void end_image(struct family *family, struct image *image, enum kymo_ending ending,
                      int status)
{
    if (image == NULL)
        return;
    take_out(family, image);
    if (!image_end(image, ending, status) || !is_worth_keeping(image)) {
        image_close(image);
        return;
    }
    if (image->own != NULL && image_has_loop(image) && image_has_loop(image->own))
        note_remark(image,
                    "%s also records itself, so a stall may be there twice: once under its own "
                    "names, and once under its thread's",
                    image->watch.process.name);
    image->own = NULL;
    family->has_loop |= image_has_loop(image);
    archive_add(&family->archive, image);
}

/* The agent's first, since it asks about the other. */
static void end_process(struct family *family, pid_t pid, enum kymo_ending ending, int status)
{
    struct image *own = find_image(family, pid, false);

    /* It may have come too lately for a look. */
    if (own != NULL && own->watcher == NULL)
        image_look(own);
    end_image(family, find_image(family, pid, true), ending, status);
    end_image(family, own, ending, status);
}

void family_admit(struct family *family, const struct arrival *arrival)
{
    struct image *agents = find_image(family, arrival->pid, true);

    family->missed += arrival->memory < 0;
    if (arrival->kind >= KYMO_FIRST_SUMS) {
        int *place = agents != NULL ? &agents->sums[arrival->kind - KYMO_FIRST_SUMS] : NULL;

        if (place != NULL && *place < 0)
            *place = arrival->memory;
        else if (arrival->memory >= 0)
            close(arrival->memory);
        return;
    }
    /* A program's constructor may start its own recorder before the agent's. */
    if (arrival->kind == KYMO_OWN_REGION)
        end_image(family, find_image(family, arrival->pid, false), KYMO_ENDING_REPLACED,
                  STATUS_UNKNOWN);
    else if (agents != NULL)
        end_process(family, arrival->pid, KYMO_ENDING_REPLACED, STATUS_UNKNOWN);

    struct image *image = image_open(&family->settings, arrival);

    image->is_launched = arrival->pid == family->launched;
    family->has_agent |= image->is_launched && arrival->memory >= 0;
    *LIST_ADD(family->images) = image;
    agents = find_image(family, arrival->pid, true);
    if (agents != NULL)
        agents->own = find_image(family, arrival->pid, false);
}

uint64_t family_look(struct family *family)
{
    uint64_t next_ns = UINT64_MAX;

    for (size_t i = 0; i < family->images.count; i++) {
        struct image *image = family->images.items[i];

        if (monotonic_ns() >= image->next_look_ns)
            image_look(image);
        next_ns = image->next_look_ns < next_ns ? image->next_look_ns : next_ns;
    }
    return next_ns;
}

bool seems_gone(const struct image *image)
{
    return (image->watcher == NULL || !is_live_ending(image->ending)) &&
           !process_status(image->arrival.pid).is_alive;
}

static bool has_left_by_exec(struct image *image)
{
    if (image == NULL || image->ending != KYMO_ENDING_REPLACED)
        return false;
    /* As a fork on its way to an exec, it would not be kept. */
    image->arrival.kind = KYMO_AGENT_REGION;
    note_remark(
        image,
        "%s (pid %d) called exec, and what followed was not watched: that program is static "
        "or set-uid, or did not get LD_PRELOAD and " KYMO_RUN_VARIABLE,
        image->watch.process.name, image->arrival.pid);
    return true;
}

void family_bury(struct family *family, pid_t pid, int status)
{
    struct image *agents = find_image(family, pid, true);
    const struct image *any = agents != NULL ? agents : find_image(family, pid, false);

    if (any == NULL)
        return;
    if (has_left_by_exec(agents)) {
        end_process(family, pid, KYMO_ENDING_REPLACED, STATUS_UNKNOWN);
        return;
    }
    if (status == STATUS_UNKNOWN)
        status = find_exit_status(pid, any->watch.process.start_time, any->arrival.process);
    end_process(family, pid, KYMO_ENDING_DEAD, status);
}

/* Returns how many are still running. */
static uint64_t leave_survivors(struct family *family)
{
    uint64_t count = 0;

    for (size_t i = 0; i < family->images.count;) {
        struct image *image = family->images.items[i];
        pid_t pid = image->arrival.pid;

        if (pid == family->launched) {
            i++;
            continue;
        }
        image->next_life_check_ns = 0;
        image_look(image);
        if (is_live_ending(image->ending) && image->watcher != NULL) {
            count++;
            end_process(family, pid, image->ending, STATUS_UNKNOWN);
        } else {
            family_bury(family, pid, STATUS_UNKNOWN);
        }
        i = 0;
    }
    return count;
}

static void remark_on_run(struct family *family, uint64_t survivors, const char *obstacle)
{
    struct image *last = family->archive.last;

    if (obstacle != NULL)
        note_remark(last, "%s", obstacle);
    /* Where a process went unwatched, the loop may have been in that one. */
    if (!family->has_loop && family->missed == 0)
        note_remark(last,
                    "no event loop was found, so no stall could be: no thread kept waiting in "
                    "epoll, poll or select through a shared libc. A loop that is static, makes the "
                    "system calls itself as Go does, or waits in io_uring needs kymo's hooks");
    if (survivors != 0)
        note_remark(last,
                    "%" PRIu64 " process%s outlived the command, and %s not watched from then on; "
                    "keep a daemon in the foreground",
                    survivors, survivors == 1 ? "" : "es", survivors == 1 ? "was" : "were");
    if (family->missed != 0)
        note_remark(last,
                    "%" PRIu64 " time%s a process could not share its memory with kymo, and went "
                    "unwatched; a limit on memory, file size or descriptors was too low",
                    family->missed, plural(family->missed));
}

struct blob family_finish(struct family *family, int status, const char *obstacle)
{
    uint64_t survivors = leave_survivors(family);

    family_bury(family, family->launched, status);
    if (family->archive.last != NULL)
        remark_on_run(family, survivors, obstacle);
    free(family->images.items);
    return archive_finish(&family->archive, family->settings.diagnostics);
}
