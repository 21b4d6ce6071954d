#include "host/proc/exit_status.h"

#include "host/proc/processes.h"
#include "host/util/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define STAT_EXIT_CODE 52u

/* The first version of the kernel's struct pidfd_info, which older headers lack. */
struct pid_information {
    uint64_t mask;
    uint64_t cgroup;
    uint32_t ids[11];
    int32_t exit_code;
};

#define GET_PID_INFORMATION _IOWR(0xff, 11, struct pid_information)
#define INFORMATION_OF_EXIT 0x8u

static int status_of_zombie(pid_t pid, uint64_t start_time)
{
    char *path = format_text("/proc/%d", pid);
    int folder = open(path, O_PATH | O_CLOEXEC);
    int file = openat(folder, "stat", O_RDONLY | O_CLOEXEC);
    char text[1024] = "";
    char link[64];

    if (file >= 0) {
        read_at(file, text, sizeof text - 1, 0);
        close(file);
    }

    /* Without the right to trace it, the field reads 0, and this link cannot be read. */
    bool is_told = readlinkat(folder, "ns/pid", link, sizeof link) > 0 &&
                   *kymo_stat_field(text, KYMO_STAT_STATE) == 'Z' &&
                   kymo_is_same_start(kymo_start_time(text, own_clock_offsets()), start_time);

    if (folder >= 0)
        close(folder);
    free(path);
    return is_told ? (int)kymo_stat_number(text, STAT_EXIT_CODE) : STATUS_UNKNOWN;
}

int find_exit_status(pid_t pid, uint64_t start_time, int pidfd)
{
    struct pid_information information = {.mask = INFORMATION_OF_EXIT};
    int status = status_of_zombie(pid, start_time);

    if (status == STATUS_UNKNOWN && pidfd >= 0 &&
        ioctl(pidfd, GET_PID_INFORMATION, &information) == 0 &&
        (information.mask & INFORMATION_OF_EXIT) != 0)
        return information.exit_code;
    return status;
}
