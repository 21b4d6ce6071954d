/*
 * Preloaded, this acts out for any user what takes privileges to have for real. It has as much of
 * each as libkymo looks at.
 *
 *   PRETEND_FIRST_PID   Every process is the first of a pid namespace.
 *   PRETEND_ROOT        The program is root, and all files are root's, until it calls setuid.
 *   PRETEND_DISK=BYTES  KYMO_DIR is a file system of that size.
 */
#include "next_call.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <unistd.h>

#define BLOCK 4096u

static uid_t user;
static ino_t users_folder;

pid_t getpid(void)
{
    return getenv("PRETEND_FIRST_PID") != NULL ? 1 : NEXT(getpid)();
}

int unshare(int flags)
{
    return getenv("PRETEND_FIRST_PID") != NULL && flags == CLONE_NEWPID ? 0 : NEXT(unshare)(flags);
}

int setuid(uid_t uid)
{
    if (getenv("PRETEND_ROOT") == NULL)
        return NEXT(setuid)(uid);
    user = uid;
    return 0;
}

uid_t geteuid(void)
{
    return getenv("PRETEND_ROOT") != NULL ? user : NEXT(geteuid)();
}

int mkdirat(int fd, const char *path, mode_t mode)
{
    struct stat status;
    int result = NEXT(mkdirat)(fd, path, mode);

    if (result == 0 && user != 0 && fstatat(fd, path, &status, 0) == 0)
        users_folder = status.st_ino;
    return result;
}

int fstat(int fd, struct stat *buf)
{
    int result = NEXT(fstat)(fd, buf);

    if (result == 0 && getenv("PRETEND_ROOT") != NULL)
        buf->st_uid = buf->st_ino == users_folder ? user : 0;
    return result;
}

int unlink(const char *name)
{
    if (user == 0 || users_folder != 0)
        return NEXT(unlink)(name);
    errno = EACCES;
    return -1;
}

static size_t blocks_of(size_t bytes)
{
    return (bytes + BLOCK - 1) / BLOCK;
}

/* Leaves `space` alone unless a disk is pretended. */
static void measure_disk(struct statfs *space)
{
    const char *size = getenv("PRETEND_DISK");
    const char *path = getenv("KYMO_DIR");
    DIR *folder = size != NULL && path != NULL ? opendir(path) : NULL;
    struct stat status;
    size_t used = 0;

    if (folder == NULL)
        return;
    space->f_bsize = space->f_frsize = BLOCK;
    space->f_blocks = blocks_of(strtoul(size, NULL, 10));
    for (const struct dirent *entry; (entry = readdir(folder)) != NULL;) {
        if (fstatat(dirfd(folder), entry->d_name, &status, 0) == 0 && S_ISREG(status.st_mode))
            used += blocks_of((size_t)status.st_blocks * S_BLKSIZE);
    }
    closedir(folder);
    space->f_bavail = used < space->f_blocks ? space->f_blocks - used : 0;
}

int statfs(const char *file, struct statfs *buf)
{
    int result = NEXT(statfs)(file, buf);

    measure_disk(buf);
    return result;
}

int fstatfs(int fildes, struct statfs *buf)
{
    int result = NEXT(fstatfs)(fildes, buf);

    measure_disk(buf);
    return result;
}
