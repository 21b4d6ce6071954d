/* The command's processes, from when each hands in its region until it ends. */
#ifndef KYMO_HOST_FAMILY_H
#define KYMO_HOST_FAMILY_H

#include "host/run/archive.h"

struct family {
    struct image_settings settings;
    pid_t launched;
    LIST(struct image *) images;
    struct archive archive;
    bool has_loop;
    /* Whether the agent got into the command itself. */
    bool has_agent;
    /* Arrivals that came without their memory. */
    uint64_t missed;
};

void family_admit(struct family *family, const struct arrival *arrival);

bool is_in_family(const struct family *family, pid_t pid);

/* Looks at each image that is due. Returns when the next one is. */
uint64_t family_look(struct family *family);

/* Whether the image's process is gone, where it has no pidfd to say so. */
bool seems_gone(const struct image *image);

/* Ends that process's images. `status` is as from wait, or STATUS_UNKNOWN to find it out. */
void family_bury(struct family *family, pid_t pid, int status);

/*
 * Ends the images of those that live on, and gives the recording. Its descriptor is -1 if nothing
 * was recorded. `obstacle` is why the command could not be watched, or NULL.
 */
struct blob family_finish(struct family *family, int status, const char *obstacle);

#endif
