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
#include <time.h>
#include <unistd.h>

#define TRIES 8u
#define BACKOFF_NS_MAX 2000000u

static struct kymo_text path;

/* Not NULL while `path` is this process's file. See make_locked_file. */
static void *lock_mapping;

/* The memfd that is used when the folder cannot take a file. */
static struct {
    int descriptor;
    struct stat status;
} memory_file = {.descriptor = -1};

/* A file that stayed empty for long, as its maker was stopped, may have been cleaned away. */
static bool is_linked(int file)
{
    struct stat status;

    errno = EWOULDBLOCK;
    return fstat(file, &status) == 0 && status.st_nlink != 0;
}

static bool set_size(int file, size_t size)
{
    struct rlimit limit;

    /* Going past the limit raises SIGXFSZ, which kills. */
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < size) {
        errno = EFBIG;
        return false;
    }
    return ftruncate(file, (off_t)size) == 0;
}

/* Without reserving, a full disk would be a SIGBUS in the middle of an event. */
static void *reserve_and_map(int file, size_t size)
{
    int result;

    do
        result = fallocate(file, 0, 0, (off_t)size);
    while (result != 0 && errno == EINTR);

    void *memory =
        result == 0 ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0) : MAP_FAILED;

    if (memory == MAP_FAILED)
        return NULL;
    kymo_hand_over_region(file);
    return memory;
}

/*
 * No descriptor is kept, since a daemon closes them all. A mapping of its own holds the lock, and
 * no child inherits that, so the lock ends with this process. Returns 0 or an errno.
 */
static int make_locked_file(int folder, const char *name)
{
    int file = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    void *page = MAP_FAILED;

    if (file < 0)
        return errno;
    /* Never waiting, since a reader that got there first may be stopped. */
    if (flock(file, LOCK_EX | LOCK_NB) == 0 && fchmod(file, 0600) == 0 && is_linked(file))
        page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, file, 0);

    int error = page == MAP_FAILED ? errno : 0;

    if (page == MAP_FAILED) {
        unlinkat(folder, name, 0);
    } else {
        madvise(page, 1, MADV_DONTFORK);
        lock_mapping = page;
    }
    close(file);
    return error;
}

static void drop_lock(void)
{
    munmap(lock_mapping, 1);
    lock_mapping = NULL;
}

struct attempt {
    void *memory;
    /* If `memory` is NULL, these say why. */
    int error;
    enum kymo_room room;
};

/* The lock comes before the size, so an unlocked file with a size is a dead one. */
static struct attempt map_new_file(int folder, const char *name, size_t size,
                                   const uint8_t *boot_id)
{
    struct attempt attempt = {.error = make_locked_file(folder, name)};

    if (attempt.error != 0)
        return attempt;

    int file = openat(folder, name, O_RDWR | O_CLOEXEC | O_NOFOLLOW);

    if (file >= 0 && set_size(file, size)) {
        attempt.room = kymo_make_room(folder, size, boot_id);
        errno = attempt.room == KYMO_ROOM_IS_CONTESTED ? EWOULDBLOCK : ENOSPC;
        if (attempt.room == KYMO_HAS_ROOM)
            attempt.memory = reserve_and_map(file, size);
    }
    if (attempt.memory == NULL) {
        attempt.error = errno;
        unlinkat(folder, name, 0);
        drop_lock();
    }
    if (file >= 0)
        close(file);
    return attempt;
}

/* Adds the file's name to `path`, which is the folder's. */
static struct attempt map_under_new_name(int folder, size_t size,
                                         const struct kymo_process_identity *process)
{
    size_t folder_length = path.length;

    for (unsigned tries = 1;; tries++) {
        uint64_t now_ns = kymo_uptime_to_ns(kymo_port_clock().uptime);

        path.length = folder_length;
        kymo_text_add(&path, "/");

        const char *name = path.bytes + path.length;

        kymo_text_add_number(&path, process->pid);
        kymo_text_add(&path, "-");
        kymo_text_add_number(&path, now_ns);
        kymo_text_add(&path, KYMO_REGION_SUFFIX);
        if (path.length >= PATH_MAX)
            return (struct attempt){.error = ENAMETOOLONG};

        struct attempt attempt = map_new_file(folder, name, size, process->boot_id);

        if (tries == TRIES || (attempt.error != EWOULDBLOCK && attempt.error != EEXIST))
            return attempt;
        /* The pause is pseudo-random, so that programs which collided do not collide again. */
        nanosleep(&(struct timespec){.tv_nsec = (long)(now_ns * now_ns % BACKOFF_NS_MAX)}, NULL);
    }
}

/* What the program writes to a closed standard output must not reach the region. */
static int above_standard_streams(int file)
{
    if (file < 0 || file > STDERR_FILENO)
        return file;

    int moved = fcntl(file, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);

    close(file);
    return moved;
}

/* The descriptor stays open only so that readers can open it in /proc. */
static void *map_memory_file(size_t size)
{
    int file = above_standard_streams(
        memfd_create(KYMO_MEMORY_FILE_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING));
    void *memory = NULL;

    if (file < 0)
        return NULL;
    /* The seal keeps others from truncating the file, which would raise SIGBUS in the program. */
    if (flock(file, LOCK_EX | LOCK_NB) == 0 && set_size(file, size) &&
        fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) == 0 &&
        fstat(file, &memory_file.status) == 0)
        memory = reserve_and_map(file, size);
    if (memory != NULL)
        memory_file.descriptor = file;
    else
        close(file);
    return memory;
}

/* The program may have closed the descriptor, and given its number to a file of its own. */
static void close_memory_file(void)
{
    struct stat status;

    if (memory_file.descriptor >= 0 && fstat(memory_file.descriptor, &status) == 0 &&
        status.st_dev == memory_file.status.st_dev && status.st_ino == memory_file.status.st_ino)
        close(memory_file.descriptor);
    memory_file.descriptor = -1;
}

static const char *advice_after(struct attempt attempt)
{
    /* These are limits of the process or the machine, and the same in every folder. */
    if (attempt.error == EFBIG || attempt.error == EMFILE || attempt.error == ENFILE ||
        attempt.error == ENOMEM)
        return "";
    return attempt.room == KYMO_ROOM_AFTER_CLEANING
               ? ". KYMO_DIR picks another folder, and kymo clean removes dead regions"
               : ". KYMO_DIR picks another folder";
}

void *kymo_map_region_file(size_t size, const struct kymo_process_identity *process)
{
    const char *problem = NULL;
    int folder = kymo_open_folder(&path, &problem);
    size_t folder_length = path.length;
    struct attempt attempt = {.error = errno};

    if (folder >= 0) {
        attempt = map_under_new_name(folder, size, process);
        problem = attempt.room != KYMO_HAS_ROOM
                      ? "regions would take too much of that file system's free space"
                      : kymo_error_text(attempt.error);
        close(folder);
    }
    if (attempt.memory != NULL)
        return attempt.memory;

    void *memory = map_memory_file(size);

    path.bytes[folder_length] = '\0';
    kymo_warn(
        (const char *[]){"warning: cannot keep the region in ", path.bytes, ": ", problem,
                         "; recording to private memory, which pid:N ",
                         memory != NULL ? "can read only while the process lives" : "cannot read",
                         advice_after(attempt), NULL});
    return memory;
}

uint64_t kymo_region_file_budget(void)
{
    const char *problem;
    int folder = kymo_open_folder(&path, &problem);

    if (folder < 0)
        return UINT64_MAX;

    uint64_t size = kymo_default_region_budget(folder);

    close(folder);
    return size;
}

void kymo_remove_region_file(void)
{
    if (lock_mapping != NULL) {
        unlink(path.bytes);
        drop_lock();
    }
    close_memory_file();
}

void kymo_forget_region_file(void)
{
    lock_mapping = NULL;
    close_memory_file();
}
