#include "host/run/family.h"

#include "format/monotonic.h"
#include "host/base/text.h"
#include "host/run/slot_process.h"
#include "host/source/processes.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>

struct image *find_image(const struct family *family, pid_t pid, bool of_agent)
{
    for (size_t i = 0; i < family->images.count; i++) {
        struct image *image = family->images.items[i];

        if (image->arrival.pid == pid && is_agents(image) == of_agent)
            return image;
    }
    return NULL;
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
    family->changed_ns = monotonic_ns();
}

/* A fork that only leads to an exec is not a process to the user, even if that exec went unseen. */
static bool is_worth_keeping(const struct image *image, enum kymo_ending ending, int status)
{
    if (has_crashed(&image->watch.view))
        return true;
    if (image_is_redundant(image))
        return has_sums(image);
    if (!image->watch.slot.is_fork || image_has_loop(image) || is_live_ending(ending))
        return true;
    return slot_of(image)->exit_code != 0 ||
           kymo_load(&image->watch.view.header->ending) == KYMO_ENDING_CLOSED ||
           (status != STATUS_UNKNOWN && WIFSIGNALED(status));
}

static bool has_stopped(const struct image *image)
{
    /* Partner: kymo_stop_recording in the agent. */
    return is_agents(image) && kymo_load(&slot_of(image)->has_stopped) != 0;
}

/* `image` may be NULL. Returns whether it is kept. */
static bool end_image(struct family *family, struct image *image, enum kymo_ending ending,
                      int status)
{
    if (image == NULL)
        return false;
    take_out(family, image);
    family->stopped += has_stopped(image);
    if (!image_catch_up(image) || !is_worth_keeping(image, ending, status)) {
        image->ending = ending;
        image_close(image);
        return false;
    }
    image_end(image, ending, status);
    if (image->own != NULL && image_has_loop(image) && image_has_loop(image->own))
        note_remark(&image->notes,
                    "%s also records itself, so a stall may be there twice: once under its own "
                    "names, and once under its thread's",
                    image->watch.process.name);
    image->own = NULL;
    family->had_loop |= image_has_loop(image);
    family->has_news |= image->longest_stall_ns != 0 || has_died(image);
    archive_add(&family->archive, image);
    return true;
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

bool family_replace(struct family *family, struct image *image)
{
    struct image *own = find_image(family, image->arrival.pid, false);

    if (own != NULL) {
        image_look(own);
        image_check_life(own);
    }

    bool is_kept = end_image(family, image, KYMO_ENDING_REPLACED, STATUS_UNKNOWN);

    /* If it still records, it is the next program's, whose constructor came before the agent's. */
    if (own != NULL && !is_live_ending(own->ending))
        end_image(family, own, KYMO_ENDING_REPLACED, STATUS_UNKNOWN);
    return is_kept;
}

static void add_image(struct family *family, struct image *image)
{
    pid_t pid = image->arrival.pid;

    *LIST_ADD(family->images) = image;
    family->changed_ns = monotonic_ns();
    image->is_launched = pid == family->launched;
    family->has_agent |= image->is_launched;
    family->has_news |= image->is_launched;
    if (!image->is_launched)
        epoll_ctl(family->deaths, EPOLL_CTL_ADD, image->arrival.process,
                  &(struct epoll_event){EPOLLIN, {.ptr = image}});
    forget_unwatched(&family->unwatched, pid);

    struct image *agents = find_image(family, pid, true);

    if (agents != NULL)
        agents->own = find_image(family, pid, false);
}

void family_admit(struct family *family, const struct arrival *arrival)
{
    family->pools->missed += arrival->memory < 0;
    end_image(family, find_image(family, arrival->pid, false), KYMO_ENDING_REPLACED,
              STATUS_UNKNOWN);
    add_image(family, image_open(&family->settings, arrival));
}

static void admit_slot(struct family *family, struct pool *pool, uint32_t slot)
{
    pid_list watched = {0};

    for (size_t i = 0; slot != 0 && i < family->images.count; i++) {
        if (is_agents(family->images.items[i]) && !family->images.items[i]->is_gone)
            *LIST_ADD(watched) = family->images.items[i]->arrival.pid;
    }

    struct arrival arrival = find_slot_process(pool, slot, &watched);
    struct image *before = arrival.pid != 0 ? find_image(family, arrival.pid, true) : NULL;

    if (before != NULL)
        family_replace(family, before);
    add_image(family, image_open_slot(&family->settings, &arrival, pool, slot));
    free(watched.items);
}

void family_admit_slots(struct family *family)
{
    for (size_t i = 0; i < family->pools->list.count; i++) {
        struct pool *pool = family->pools->list.items[i];

        for (uint32_t slot; find_new_slot(pool, &slot);)
            admit_slot(family, pool, slot);
        /* Partner: kymo_can_record in the agent. */
        if (kymo_load(&pool->header->slotless) != 0) {
            family->slotless += __atomic_exchange_n(&pool->header->slotless, 0, __ATOMIC_RELAXED);
            family->has_news = true;
        }
    }
}

uint64_t family_look(struct family *family)
{
    uint64_t next_ns = UINT64_MAX;

    for (size_t i = 0; i < family->images.count; i++) {
        struct image *image = family->images.items[i];

        if (monotonic_ns() >= image->next_look_ns)
            image_look(image);
        next_ns = image->next_look_ns < next_ns ? image->next_look_ns : next_ns;
        family->has_news |=
            image->watcher != NULL && watcher_version(image->watcher) != image->summary_version;
        if (!family->has_seen_loop && image_has_loop(image))
            family->has_seen_loop = family->has_news = true;
    }
    return next_ns;
}

void family_find_deaths(struct family *family)
{
    struct epoll_event deaths[64];

    for (int i = epoll_wait(family->deaths, deaths, COUNT_OF(deaths), 0); i-- > 0;)
        ((struct image *)deaths[i].data.ptr)->is_gone = true;
}

/* Before Linux 6.15, a parent may be quicker. But the agent has seen a call of exit. */
static int find_status(const struct image *image)
{
    int status = find_exit_status(image->watch.local_pid, image->watch.process.start_time,
                                  image->arrival.process);

    return status == STATUS_UNKNOWN && is_agents(image) && slot_of(image)->exit_code != 0
               ? W_EXITCODE((int)(slot_of(image)->exit_code - 1) & 0xff, 0)
               : status;
}

static void bury(struct family *family, pid_t pid, int status)
{
    const struct image *agents = find_image(family, pid, true);
    const struct image *any = agents != NULL ? agents : find_image(family, pid, false);

    if (any != NULL)
        end_process(family, pid, KYMO_ENDING_DEAD,
                    status != STATUS_UNKNOWN ? status : find_status(any));
}

void family_bury(struct family *family)
{
    for (size_t i = family->images.count; i-- > 0;) {
        const struct image *image = i < family->images.count ? family->images.items[i] : NULL;

        if (image != NULL && image->is_gone && !image->is_launched)
            bury(family, image->arrival.pid, STATUS_UNKNOWN);
    }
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
        image_look(image);
        image_check_life(image);
        if (image->ending == KYMO_ENDING_REPLACED && is_agents(image)) {
            family_replace(family, image);
        } else if (is_live_ending(image->ending) && image->watcher != NULL && !image->is_gone &&
                   poll(&(struct pollfd){image->arrival.process, POLLIN, 0}, 1, 0) == 0) {
            count++;
            end_process(family, pid, image->ending, STATUS_UNKNOWN);
        } else {
            bury(family, pid, STATUS_UNKNOWN);
        }
        i = 0;
    }
    return count;
}

static void note_run(const struct family *family, bool has_loop, struct note_list *notes)
{
    uint64_t missed = family->pools->missed;
    uint64_t told = missed + family->slotless;
    uint64_t unwatched = (told > family->unwatched.count ? told : family->unwatched.count) +
                         family->stopped + !family->has_agent;

    for (size_t i = 0; i < family->images.count; i++)
        unwatched += has_stopped(family->images.items[i]);
    if (!family->has_agent)
        note_remark(notes, "%s", family->obstacle);
    /* Where a process went unwatched, the loop may have been in that one. */
    if (!has_loop && told == 0)
        note_remark(notes,
                    "no event loop was found, so no stall could be: no thread kept waiting in "
                    "epoll, poll or select through a shared libc. A loop that is static, makes the "
                    "system calls itself as Go does, or waits in io_uring needs kymo's hooks");
    if (missed != 0)
        note_remark(notes,
                    "%" PRIu64 " time%s a process could not share its memory with kymo, and went "
                    "unwatched; a limit on memory, file size or descriptors was too low",
                    missed, plural(missed));
    if (family->slotless != 0)
        note_remark(notes,
                    "%" PRIu64 " fork%s waited unwatched while the program had no room for more: "
                    "it has room for %u at once, and for fewer under a seccomp filter, a limit on "
                    "address space or mlockall",
                    family->slotless, plural(family->slotless), KYMO_POOL_SLOTS - 1);
    if (unwatched != 0)
        ADD_NOTE(notes, KYMO_NOTE_UNWATCHED, unwatched);
    name_unwatched(&family->unwatched, notes);
}

struct blob family_checkpoint(struct family *family)
{
    struct note_list notes = {0};
    image_list live = {0};
    bool has_loop = family->had_loop;

    for (size_t i = 0; i < family->images.count; i++) {
        struct image *image = family->images.items[i];

        has_loop |= image_has_loop(image);
        if (image->watcher != NULL && !image_is_redundant(image))
            *LIST_ADD(live) = image;
    }
    note_run(family, has_loop, &notes);

    struct blob recording = archive_checkpoint(&family->archive, &live, &notes);

    for (size_t i = 0; i < family->images.count; i++) {
        struct image *image = family->images.items[i];

        if (image->watcher != NULL)
            image->summary_version = watcher_version(image->watcher);
    }
    family->has_news = recording.descriptor < 0;
    note_list_free(&notes);
    free(live.items);
    return recording;
}

struct blob family_finish(struct family *family, int status)
{
    uint64_t survivors = leave_survivors(family);
    struct note_list notes = {0};

    bury(family, family->launched, status);
    end_scan(&family->unwatched, UINT64_MAX);
    note_run(family, family->had_loop, &notes);
    if (survivors != 0)
        note_remark(&notes,
                    "%" PRIu64 " process%s outlived the command, and %s not watched from then on; "
                    "keep a daemon in the foreground",
                    survivors, survivors == 1 ? "" : "es", survivors == 1 ? "was" : "were");

    struct blob recording = archive_finish(&family->archive, &notes, family->settings.diagnostics);

    note_list_free(&notes);
    unwatched_free(&family->unwatched);
    free(family->images.items);
    return recording;
}
