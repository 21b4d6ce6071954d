#include "lines.h"

#include <fcntl.h>
#include <limits.h>
#include <pthread.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * The C library opens with the same system call as its loader, so a filter allows it. The caller
 * may hold a lock, so the thread must not be cancelled here.
 */
static int open_uncancelled(const char *path)
{
    int state;

    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state);

    int file = open(path, O_RDONLY | O_CLOEXEC);

    pthread_setcancelstate(state, NULL);
    return file;
}

bool kymo_each_line(const char *path, void (*visit)(char *line, void *context), void *context)
{
    /* Static, since a signal handler may have little stack. */
    static char buffer[2 * PATH_MAX];
    long file = open_uncancelled(path);
    bool is_too_long = false;
    size_t kept = 0;
    long size;

    if (file < 0)
        return false;
    while ((size = syscall(SYS_read, file, buffer + kept, sizeof buffer - kept)) > 0) {
        char *line = buffer;
        char *end = buffer + kept + size;

        for (char *newline; (newline = memchr(line, '\n', (size_t)(end - line))) != NULL;
             line = newline + 1) {
            *newline = '\0';
            if (!is_too_long)
                visit(line, context);
            is_too_long = false;
        }
        is_too_long |= end - line == sizeof buffer;
        kept = is_too_long ? 0 : (size_t)(end - line);
        memmove(buffer, line, kept);
    }
    syscall(SYS_close, file);
    return size == 0 && kept == 0;
}
