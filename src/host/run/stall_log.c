#include "host/run/stall_log.h"

#include "format/monotonic.h"
#include "host/export/report/report.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

/* So many lines may come at once, and then one in each interval. */
#define BURST_LINES 100u
#define LINE_INTERVAL_NS UINT64_C(100000000)

#define LINE_BYTES_MAX (128u << 10)
#define QUEUE_BYTES (4 << 20)
#define CLOSING_SECONDS 2

#define OPEN_FLAGS (O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOCTTY | O_NONBLOCK)

struct stall_log {
    /* NULL for standard output. */
    const char *path;
    int file;
    /* A pair of sockets is the queue, since it keeps lines apart and is bounded. */
    int queue[2];
    bool has_writer;
    pthread_t writer;
    /* The stalls that have no line, and that no line has counted yet. Both threads add to it. */
    uint64_t dropped;
    /* The errno value of the latest write that failed, or 0. */
    int error;
};

struct stall_log *stall_log_open(const char *path, struct diagnostics *diagnostics)
{
    struct stall_log *log = allocate(1, sizeof *log);

    log->path = strcmp(path, "-") != 0 ? path : NULL;
    log->file = log->path != NULL ? open(path, OPEN_FLAGS, 0666)
                                  : fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    if (log->file >= 0 && socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, log->queue) == 0) {
        setsockopt(log->queue[1], SOL_SOCKET, SO_SNDBUF, &(int){QUEUE_BYTES}, sizeof(int));
        return log;
    }
    fail_with(diagnostics, "cannot write the log %s: %s", path, strerror(errno));
    if (log->file >= 0)
        close(log->file);
    free(log);
    return NULL;
}

static void count_dropped(struct stall_log *log, uint64_t count)
{
    __atomic_add_fetch(&log->dropped, count, __ATOMIC_RELAXED);
}

/* logrotate may have moved the file away. Appending also suits its copytruncate. */
static void follow_rotation(struct stall_log *log)
{
    struct stat named;
    struct stat own;

    if (log->path == NULL || (stat(log->path, &named) == 0 && fstat(log->file, &own) == 0 &&
                              named.st_dev == own.st_dev && named.st_ino == own.st_ino))
        return;

    int file = open(log->path, OPEN_FLAGS, 0666);

    if (file >= 0) {
        close(log->file);
        log->file = file;
    }
}

/* `members` is a JSON object, to which this adds the count of dropped lines. */
static void write_line(struct stall_log *log, const char *members)
{
    uint64_t dropped = __atomic_exchange_n(&log->dropped, 0, __ATOMIC_RELAXED);
    char *line = format_text("%.*s, \"dropped\": %" PRIu64 " }\n", (int)strlen(members) - 2,
                             members, dropped);
    size_t written = 0;
    size_t size = strlen(line);

    follow_rotation(log);
    while (written < size) {
        ssize_t more = write(log->file, line + written, size - written);

        if (more < 0 && errno != EAGAIN)
            break;
        written += more > 0 ? (size_t)more : 0;
        if (more < 0)
            poll(&(struct pollfd){log->file, POLLOUT, 0}, 1, -1);
    }
    if (written < size) {
        __atomic_store_n(&log->error, errno, __ATOMIC_RELAXED);
        count_dropped(log, dropped + 1);
    }
    /* A full disk must not leave half a line for the next to join. */
    if (written != 0 && written < size && log->path != NULL)
        (void)!ftruncate(log->file, lseek(log->file, 0, SEEK_END) - (off_t)written);
    free(line);
}

/* A line that is over the rate waits for its turn, and gives way to any later one. */
static void *write_lines(void *context)
{
    struct stall_log *log = context;
    char *line = allocate(LINE_BYTES_MAX + 1, 1);
    /* The time at which a full burst is allowed again. */
    uint64_t refilled_ns = 0;
    bool has_line = false;

    for (ssize_t size = 1; size > 0;) {
        uint64_t wait_ns =
            earlier_by(refilled_ns, monotonic_ns() + (BURST_LINES - 1) * LINE_INTERVAL_NS);

        if (has_line && wait_ns == 0) {
            refilled_ns = later_of(refilled_ns, monotonic_ns()) + LINE_INTERVAL_NS;
            write_line(log, line);
            has_line = false;
        } else if (poll(&(struct pollfd){log->queue[0], POLLIN, 0}, 1,
                        has_line ? (int)(wait_ns / 1000000 + 1) : -1) > 0 &&
                   (size = recv(log->queue[0], line, LINE_BYTES_MAX, 0)) > 0) {
            count_dropped(log, has_line);
            line[size] = '\0';
            has_line = true;
        }
    }
    if (has_line)
        write_line(log, line);
    free(line);
    return NULL;
}

static char *make_line(const struct stall *stall, const struct stall_owner *owner, bool is_brief)
{
    json_object *row = stall_object(stall, owner->task, owner->executor, owner->unix_ns, is_brief);
    struct utsname system = {0};

    uname(&system);
    json_set(row, "host", json_text(system.nodename));
    json_set(row, "pid", json_number(owner->pid));
    json_set(row, "process", json_text(owner->process));
    return json_take_text(row);
}

void stall_log_add(struct stall_log *log, const struct stall *stall,
                   const struct stall_owner *owner)
{
    if (log == NULL)
        return;

    char *line = make_line(stall, owner, false);

    if (strlen(line) > LINE_BYTES_MAX) {
        free(line);
        line = make_line(stall, owner, true);
    }
    log->has_writer = log->has_writer || pthread_create(&log->writer, NULL, write_lines, log) == 0;
    count_dropped(log, strlen(line) > LINE_BYTES_MAX || !log->has_writer ||
                           send(log->queue[1], line, strlen(line), MSG_DONTWAIT) < 0);
    free(line);
}

void stall_log_close(struct stall_log *log, struct diagnostics *diagnostics)
{
    struct timespec deadline;

    if (log == NULL)
        return;
    shutdown(log->queue[1], SHUT_WR);
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += CLOSING_SECONDS;
    /* A writer that is stuck keeps the log, and ends with the process. */
    if (log->has_writer && pthread_timedjoin_np(log->writer, NULL, &deadline) != 0) {
        warn_user(diagnostics, "the log lacks its last stalls, since nothing reads it");
        return;
    }
    if (log->dropped != 0)
        warn_user(diagnostics, "the log lacks its last %" PRIu64 " stall%s%s%s", log->dropped,
                  plural(log->dropped), log->error != 0 ? ": " : "",
                  log->error != 0 ? strerror(log->error) : "");
    close(log->file);
    close(log->queue[0]);
    close(log->queue[1]);
    free(log);
}
