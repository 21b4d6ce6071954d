/* The command's processes, from when each hands in its region until it ends. */
#ifndef KYMO_HOST_FAMILY_H
#define KYMO_HOST_FAMILY_H

#include "host/run/archive.h"
#include "host/run/unwatched.h"

struct family {
    struct image_settings settings;
    pid_t launched;
    /* Why the command cannot be watched, or NULL. */
    const char *obstacle;
    struct pools *pools;
    image_list images;
    /* An epoll of their pidfds, but for the command's. */
    int deaths;
    struct archive archive;
    struct unwatched unwatched;
    /* Processes that have ended, whose agent had to stop before. */
    uint64_t stopped;
    /* Forks that waited while their pool was full. */
    uint64_t slotless;
    /* Of those that have ended, and of any. */
    bool had_loop;
    bool has_seen_loop;
    /* Whether the agent got into the command itself. */
    bool has_agent;
    /* Something has happened that a checkpoint should have. */
    bool has_news;
    /* When a process last came or went. */
    uint64_t changed_ns;
};

/* NULL if there is none. */
struct image *find_image(const struct family *family, pid_t pid, bool of_agent);

/* For a program's own region. */
void family_admit(struct family *family, const struct arrival *arrival);

/* Admits the process of each slot that has become ready. */
void family_admit_slots(struct family *family);

/* Looks at each image that is due. Returns when the next one is. */
uint64_t family_look(struct family *family);

/* Marks the images whose pidfds tell of a death. */
void family_find_deaths(struct family *family);

/* Ends those that are marked. Every arrival from before that must have been admitted. */
void family_bury(struct family *family);

/* For the agent's image of a process that has called exec. Returns whether the image is kept. */
bool family_replace(struct family *family, struct image *image);

/* The recording as it stands, in a bounded form. Its descriptor is -1 if there is none yet. */
struct blob family_checkpoint(struct family *family);

/*
 * Ends all images and gives the recording, whose descriptor is -1 if nothing was recorded. `status`
 * is the command's, as from wait, or STATUS_UNKNOWN to find it out.
 */
struct blob family_finish(struct family *family, int status);

#endif
