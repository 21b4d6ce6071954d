#include "safe_text.h"

#include "console.h"
#include "format/decimal.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define WARNING_PARTS_MAX 12

void kymo_text_set(struct kymo_text *text, const char *string)
{
    text->length = 0;
    kymo_text_add(text, string);
}

void kymo_text_set_absolute(struct kymo_text *text, const char *path)
{
    kymo_text_set(text, "");
    if (path[0] != '/' && getcwd(text->bytes, PATH_MAX) != NULL) {
        text->length = strlen(text->bytes);
        kymo_text_add(text, "/");
    }
    kymo_text_add(text, path);
}

void kymo_text_add(struct kymo_text *text, const char *string)
{
    size_t size = strnlen(string, PATH_MAX - text->length);

    memcpy(text->bytes + text->length, string, size);
    text->length += size;
    text->bytes[text->length] = '\0';
}

void kymo_text_add_number(struct kymo_text *text, uint64_t number)
{
    char digits[KYMO_DECIMAL_SIZE];

    kymo_put_decimal(digits, number);
    kymo_text_add(text, digits);
}

bool kymo_read_small_file(const char *path, char *buffer, size_t size)
{
    /* The bare calls, since glibc's are cancellation points. */
    long file = syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC);
    long got = file >= 0 ? syscall(SYS_read, file, buffer, size - 1) : -1;

    if (file >= 0)
        syscall(SYS_close, file);
    buffer[got > 0 ? got : 0] = '\0';
    return got > 0;
}

const char *kymo_error_text(int error)
{
#if __GLIBC_PREREQ(2, 32)
    const char *text = strerrordesc_np(error);
#else
    const char *text = error < sys_nerr ? sys_errlist[error] : NULL;
#endif

    return text != NULL ? text : "Unknown error";
}

void kymo_warn(const char *const *strings)
{
    const uint64_t sigpipe = UINT64_C(1) << (SIGPIPE - 1);
    struct iovec parts[WARNING_PARTS_MAX] = {{"kymo: ", 6}};
    struct pollfd room = {STDERR_FILENO, POLLOUT, 0};
    struct timespec no_wait = {0};
    int count = 1;

    for (; *strings != NULL && count < WARNING_PARTS_MAX - 1; strings++)
        parts[count++] = (struct iovec){(void *)*strings, strlen(*strings)};
    parts[count++] = (struct iovec){"\n", 1};
    if (kymo_has_console() && syscall(SYS_ppoll, &room, 1, &no_wait, NULL, 0) == 1 &&
        room.revents == POLLOUT && syscall(SYS_writev, STDERR_FILENO, parts, count) < 0 &&
        errno == EPIPE)
        syscall(SYS_rt_sigtimedwait, &sigpipe, NULL, &no_wait, sizeof sigpipe);
}
