#include "console.h"

#include "core/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define STUCK_MS 1000
#define TOTAL_SECONDS 20u

static bool was_open;
static struct stat first;

static struct {
    int descriptor;
    bool is_socket;
    uint64_t deadline;
    /* Whole lines, and no more than a pipe takes in one piece, so other output stays between them.
     */
    char lines[PIPE_BUF];
    size_t size;
    int result;
} console;

__attribute__((constructor)) void kymo_remember_console(void)
{
    was_open = fstat(STDERR_FILENO, &first) == 0;
}

/*
 * Whether descriptor 2 is still meant for messages. A program may have reopened it as a log, or
 * closed it and got that number for a data file. The flags of the open tell the two apart.
 */
static bool is_for_messages(const struct stat *now)
{
    int flags = fcntl(STDERR_FILENO, F_GETFL);

    if (was_open && now->st_dev == first.st_dev && now->st_ino == first.st_ino)
        return true;
    if (S_ISSOCK(now->st_mode) || (fcntl(STDERR_FILENO, F_GETFD) & FD_CLOEXEC) != 0)
        return false;
    if (S_ISREG(now->st_mode))
        return (flags & O_APPEND) != 0 || (flags & O_ACCMODE) == O_WRONLY;
    return S_ISFIFO(now->st_mode) || isatty(STDERR_FILENO);
}

bool kymo_has_console(void)
{
    struct stat now;

    return fstat(STDERR_FILENO, &now) == 0 && is_for_messages(&now);
}

bool kymo_open_console(void)
{
    struct stat now;

    if (fstat(STDERR_FILENO, &now) != 0 || !is_for_messages(&now))
        return false;
    console.descriptor = -1;
    /* Open it again, since O_NONBLOCK on the shared file description would outlast this process. */
    if (S_ISFIFO(now.st_mode) || isatty(STDERR_FILENO))
        console.descriptor = open("/proc/self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (console.descriptor < 0)
        console.descriptor = STDERR_FILENO;
    console.is_socket = S_ISSOCK(now.st_mode);
    console.deadline = kymo_port_clock().uptime + ((uint64_t)TOTAL_SECONDS << 32);
    console.size = 0;
    console.result = 0;
    return true;
}

static int write_lines(void)
{
    for (size_t done = 0; done < console.size;) {
        struct pollfd room = {console.descriptor, POLLOUT, 0};

        if (kymo_port_clock().uptime > console.deadline || poll(&room, 1, STUCK_MS) == 0)
            return -ETIMEDOUT;

        const char *rest = console.lines + done;
        ssize_t written = console.is_socket ? send(room.fd, rest, console.size - done, MSG_DONTWAIT)
                                            : write(room.fd, rest, console.size - done);

        if (written >= 0)
            done += (size_t)written;
        else if (errno != EAGAIN && errno != EINTR)
            return -errno;
    }
    console.size = 0;
    return 0;
}

int kymo_write_console(void *unused, const char *line, size_t size)
{
    (void)unused;
    if (console.result == 0 && console.size + size > sizeof console.lines)
        console.result = write_lines();
    if (console.result == 0 && size <= sizeof console.lines) {
        memcpy(console.lines + console.size, line, size);
        console.size += size;
    }
    return console.result;
}

void kymo_close_console(void)
{
    if (console.result == 0)
        write_lines();
    if (console.descriptor != STDERR_FILENO)
        close(console.descriptor);
}
