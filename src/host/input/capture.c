#include "host/input/capture.h"

#include "format/monotonic.h"
#include "host/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#define PROGRESS_NS 200000000u
#define FEED_PAUSE_NS 1000000u
#define CLEAR_LINE "\r\x1b[K"

struct copier {
    const struct source_choice *choice;
    struct diagnostics *diagnostics;
    struct blob blob;
    /* The input, and a signalfd or -1. */
    struct pollfd waits[2];
    /* If this is not NULL, it is read instead of the input. */
    const struct feed *feed;
    bool is_closing;
    /* The latest read filled much of its buffer, so a feed has more. */
    bool is_behind;
    bool is_connection;
    bool shows_progress;
    bool was_stopped;
};

static ssize_t read_some(const struct copier *copier, uint8_t *bytes, size_t size)
{
    const struct feed *feed = copier->feed;

    if (feed == NULL)
        return read(copier->waits[0].fd, bytes, size);
    return (copier->is_closing ? feed->rest : feed->next)(feed->context, bytes, size);
}

/* Returns false at the end of the input. */
static bool copy_some(struct copier *copier)
{
    uint8_t bytes[BLOB_BUFFER_SIZE];
    uint64_t left =
        copier->choice->limit != 0 ? copier->choice->limit - copier->blob.size : UINT64_MAX;
    ssize_t size = read_some(copier, bytes, left < sizeof bytes ? (size_t)left : sizeof bytes);

    copier->is_behind = size > (ssize_t)sizeof bytes / 2;
    if (size < 0 && (errno == EAGAIN || errno == EINTR))
        return true;
    /* A pseudo-terminal gives EIO once its other end is closed. */
    if (size < 0 && errno == EIO && copier->is_connection && copier->feed == NULL)
        return false;
    if (size < 0 && copier->is_connection)
        warn_user(copier->diagnostics, "the connection was lost after %s bytes: %s",
                  count_text(copier->blob.size).text, strerror(errno));
    else if (size < 0)
        fail_with(copier->diagnostics, "cannot read: %s", strerror(errno));
    if (size <= 0)
        return false;
    if (!append_hole(copier->blob.descriptor, bytes, (size_t)size, copier->blob.size) &&
        !write_at(copier->blob.descriptor, bytes, (size_t)size, copier->blob.size)) {
        if (copier->blob.size == 0 || !copier->is_connection)
            return fail_with(copier->diagnostics, "cannot store what was read: %s",
                             strerror(errno));
        /* A live target will not send it again, so what has arrived is kept. */
        warn_damage(copier->diagnostics, "the capture ends early, as no more could be stored: %s",
                    strerror(errno));
        return false;
    }
    copier->blob.size += (uint64_t)size;
    copier->was_stopped |= (uint64_t)size == left;
    return (uint64_t)size != left;
}

static void copy_all(struct copier *copier)
{
    uint64_t duration_ns =
        copier->choice->duration_ns != 0 ? copier->choice->duration_ns : UINT64_MAX;
    uint64_t start_ns = monotonic_ns();
    uint64_t progress_ns = 0;

    for (uint64_t passed; (passed = monotonic_ns() - start_ns) < duration_ns;) {
        if (passed >= progress_ns) {
            progress_ns = passed + PROGRESS_NS;
            if (copier->shows_progress)
                fprintf(stderr, CLEAR_LINE "Receiving: %s bytes in %.1f s; Ctrl-C ends the capture",
                        count_text(copier->blob.size).text, (double)passed / 1e9);
        }

        uint64_t wait_ns = (progress_ns < duration_ns ? progress_ns : duration_ns) - passed;

        if (copier->feed != NULL)
            wait_ns = copier->is_behind ? 0 : FEED_PAUSE_NS;
        if (ppoll(copier->waits, 2, &(struct timespec){0, (long)wait_ns}, NULL) < 0)
            continue;
        if ((copier->feed != NULL || copier->waits[0].revents != 0) && !copy_some(copier))
            return;
        if (copier->waits[1].revents != 0)
            break;
    }
    copier->was_stopped = true;
}

static void copy_until_signal(struct copier *copier)
{
    struct signalfd_siginfo taken;
    struct sigaction hangup;
    sigset_t signals;
    sigset_t before;

    sigemptyset(&signals);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGTERM);
    /* Under nohup SIGHUP must stay ignored, and a blocked signal would reach the signalfd. */
    if (sigaction(SIGHUP, NULL, &hangup) == 0 && hangup.sa_handler != SIG_IGN)
        sigaddset(&signals, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    copier->waits[1].fd = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (copier->waits[1].fd >= 0) {
        copy_all(copier);
        copier->is_closing = true;
        while (copier->feed != NULL && !copier->diagnostics->damaged && copy_some(copier))
            continue;
        while (read(copier->waits[1].fd, &taken, sizeof taken) > 0)
            continue;
        close(copier->waits[1].fd);
    } else {
        fail_with(copier->diagnostics, "cannot wait for signals: %s", strerror(errno));
    }
    /* While a capture is being saved the signals stay blocked, so a second Ctrl-C cannot lose it.
     */
    if (copier->choice->capture_file == NULL)
        pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static struct blob capture_any(int input, const struct feed *feed, bool is_connection,
                               const struct source_choice *choice, bool *was_stopped,
                               struct diagnostics *diagnostics)
{
    struct copier copier = {
        .choice = choice,
        .diagnostics = diagnostics,
        .blob.descriptor = choice->capture_file != NULL
                               ? fcntl(*choice->capture_file, F_DUPFD_CLOEXEC, 0)
                               : open_spill_file(diagnostics),
        .waits = {{input, POLLIN, 0}, {-1, POLLIN, 0}},
        .feed = feed,
        .is_connection = is_connection,
        .shows_progress = is_connection && isatty(STDERR_FILENO),
        /* A server's stream has no proper end, so it may stop anywhere. */
        .was_stopped = is_connection,
    };

    if (copier.blob.descriptor < 0)
        fail_with(diagnostics, "cannot store what is read: %s", strerror(errno));
    else if (is_connection)
        copy_until_signal(&copier);
    else
        copy_all(&copier);
    if (copier.shows_progress)
        fputs(CLEAR_LINE, stderr);
    *was_stopped = copier.was_stopped;
    return copier.blob;
}

struct blob capture(int input, bool is_connection, const struct source_choice *choice,
                    bool *was_stopped, struct diagnostics *diagnostics)
{
    return capture_any(input, NULL, is_connection, choice, was_stopped, diagnostics);
}

struct blob capture_feed(const struct feed *feed, const struct source_choice *choice,
                         struct diagnostics *diagnostics)
{
    struct source_choice unlimited = *choice;

    /* A byte limit would cut a block in two, so it is ignored. */
    unlimited.limit = 0;
    return capture_any(-1, feed, true, &unlimited, &(bool){false}, diagnostics);
}
