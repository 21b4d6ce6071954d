#include "maps.h"

#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Static, since a signal handler may have little stack. */
static char buffer[2 * PATH_MAX];

static uint64_t parse_hex(const char *text)
{
    static const char digits[] = "0123456789abcdef";
    uint64_t value = 0;

    for (const char *digit; *text != '\0' && (digit = strchr(digits, *text)) != NULL; text++)
        value = value * 16 + (uint64_t)(digit - digits);
    return value;
}

static char *next_field(char *field)
{
    field += strcspn(field, " ");
    return field + strspn(field, " ");
}

/* The fields are: range, permissions, offset, device, inode, path. */
static struct kymo_mapping parse_line(char *line)
{
    static const char deleted[] = " (deleted)";
    char *permissions = next_field(line);
    char *offset = next_field(permissions);
    char *path = next_field(next_field(next_field(offset)));
    size_t length = strlen(path);

    if (length >= sizeof deleted && strcmp(path + length - (sizeof deleted - 1), deleted) == 0)
        path[length - (sizeof deleted - 1)] = '\0';
    return (struct kymo_mapping){
        .start = (uintptr_t)parse_hex(line),
        .offset = parse_hex(offset),
        .is_readable = permissions[0] == 'r',
        .path = path,
    };
}

bool kymo_each_mapping(void (*visit)(const struct kymo_mapping *, void *), void *argument)
{
    /* Bare calls, as glibc's are points of cancellation and the caller holds a lock. */
    long file = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC);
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

            struct kymo_mapping mapping = parse_line(line);

            visit(&mapping, argument);
        }
        kept = (size_t)(end - line);
        memmove(buffer, line, kept);
    }
    syscall(SYS_close, file);
    return size == 0 && kept == 0;
}
