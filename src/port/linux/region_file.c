#include "region_file.h"

#include "core/recorder.h"
#include "format/region_files.h"
#include "region_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static struct kymo_text path;

/* The process whose file `path` is, or 0. */
static pid_t maker;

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

static void *map_new_file(int folder, const char *name, size_t size, const char **problem)
{
    int file = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    void *memory = MAP_FAILED;

    /* The lock comes before the size, so an unlocked file with a size is a dead one. */
    if (file >= 0 && fchmod(file, 0600) == 0 && flock(file, LOCK_EX) == 0 && reserve(file, size))
        memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (memory == MAP_FAILED)
        *problem = kymo_error_text(errno);
    if (memory == MAP_FAILED && file >= 0)
        unlinkat(folder, name, 0);
    /* No descriptor is kept, since a daemon closes them all and reuses their numbers. */
    if (file >= 0)
        close(file);
    return memory != MAP_FAILED ? memory : NULL;
}

void *kymo_map_region_file(size_t size)
{
    const char *problem = NULL;
    int folder = kymo_open_folder(&path, &problem);
    size_t folder_length = path.length;
    void *memory = NULL;

    if (folder >= 0) {
        kymo_text_add(&path, "/");

        const char *name = path.bytes + path.length;

        kymo_text_add_number(&path, (uint64_t)getpid());
        kymo_text_add(&path, "-");
        kymo_text_add_number(&path, kymo_uptime_to_ns(kymo_port_clock().uptime));
        kymo_text_add(&path, KYMO_REGION_SUFFIX);
        problem = kymo_error_text(ENAMETOOLONG);
        if (path.length < PATH_MAX)
            memory = map_new_file(folder, name, size, &problem);
        close(folder);
    }
    maker = memory != NULL ? getpid() : 0;
    if (memory == NULL) {
        path.bytes[folder_length] = '\0';
        kymo_warn((const char *[]){
            "warning: cannot keep the region in ", path.bytes, ": ", problem,
            "; recording to private memory, which pid:N cannot read. KYMO_DIR picks another folder",
            NULL});
    }
    return memory;
}

void kymo_remove_region_file(void)
{
    if (maker == getpid())
        unlink(path.bytes);
    maker = 0;
}
