#include "region_file.h"

#include "core/recorder.h"
#include "format/region_files.h"
#include "handover.h"
#include "region_folder.h"
#include "retention.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define NAME_TRIES 8u

static struct kymo_text path;

/* Whether `path` is this process's file. */
static bool has_file;

/* A file that stayed empty for long, as its maker was stopped, may have been cleaned away. */
static bool is_linked(int file)
{
    struct stat status;

    errno = EWOULDBLOCK;
    return fstat(file, &status) == 0 && status.st_nlink != 0;
}

/* Without this, a full disk would be a SIGBUS in the middle of an event. */
static bool reserve(int file, size_t size)
{
    struct rlimit limit;
    int result;

    /* Going past the limit raises SIGXFSZ, which kills. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        errno = EFBIG;
        return false;
    }
    do
        result = fallocate(file, 0, 0, (off_t)size);
    while (result != 0 && errno == EINTR);
    return result == 0;
}

/* The lock comes before the size, so an unlocked file with a size is a dead one. */
static void *map_new_file(int folder, const char *name, size_t size, int *error)
{
    int file = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    void *memory = MAP_FAILED;

    /* Never waiting, since a reader that got there first may be stopped. */
    if (file >= 0 && flock(file, LOCK_EX | LOCK_NB) == 0 && fchmod(file, 0600) == 0 &&
        is_linked(file) && reserve(file, size))
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    *error = memory == MAP_FAILED ? errno : 0;
    if (memory == MAP_FAILED && file >= 0)
        unlinkat(folder, name, 0);
    if (memory != MAP_FAILED)
        kymo_hand_over(file, KYMO_OWN_REGION);
    /* No descriptor is kept, since a daemon closes them all and reuses their numbers. */
    if (file >= 0)
        close(file);
    return memory != MAP_FAILED ? memory : NULL;
}

/* Adds the file's name to `path`, which is the folder's. */
static void *map_under_new_name(int folder, uint64_t pid, size_t size, int *error)
{
    size_t folder_length = path.length;
    void *memory = NULL;

    for (unsigned tries = 0; tries < NAME_TRIES; tries++) {
        path.length = folder_length;
        kymo_text_add(&path, "/");

        const char *name = path.bytes + path.length;

        kymo_text_add_number(&path, pid);
        kymo_text_add(&path, "-");
        kymo_text_add_number(&path, kymo_uptime_to_ns(kymo_port_clock().uptime) + tries);
        kymo_text_add(&path, KYMO_REGION_SUFFIX);
        *error = ENAMETOOLONG;
        if (path.length < PATH_MAX)
            memory = map_new_file(folder, name, size, error);
        if (*error != EWOULDBLOCK && *error != EEXIST)
            break;
    }
    return memory;
}

void *kymo_map_region_file(size_t size, const struct kymo_process_identity *process)
{
    const char *problem = NULL;
    int folder = kymo_open_folder(&path, &problem);
    size_t folder_length = path.length;
    void *memory = NULL;
    int error = 0;

    if (folder >= 0) {
        kymo_trim_dead_regions(folder, size, process->boot_id);
        memory = map_under_new_name(folder, process->pid, size, &error);
        problem = kymo_error_text(error);
        close(folder);
    }
    has_file = memory != NULL;
    if (memory == NULL) {
        path.bytes[folder_length] = '\0';
        kymo_warn((const char *[]){
            "warning: cannot keep the region in ", path.bytes, ": ", problem,
            "; recording to private memory, which pid:N cannot read. KYMO_DIR picks another folder",
            error == ENOSPC ? ", and kymo clean removes dead regions" : "", NULL});
    }
    return memory;
}

void kymo_remove_region_file(void)
{
    if (has_file)
        unlink(path.bytes);
    has_file = false;
}

void kymo_forget_region_file(void)
{
    has_file = false;
}
