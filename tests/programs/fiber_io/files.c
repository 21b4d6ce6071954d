/* File operations. A read of an empty pipe stands for one of a slow disk. */
#include "cases.h"

#include <glob.h>
#include <stdio.h>

#define PLACES 64
#define QUEUED 6

static ssize_t call_file_read(struct call *call)
{
    return kymo_file_read(call->descriptor, call->bytes, 1, -1);
}

static int workers(void)
{
    glob_t threads;
    int count = 0;

    EXPECT(glob("/proc/self/task/*/comm", 0, NULL, &threads), 0);
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        char name[32] = "";
        int file = open(threads.gl_pathv[i], O_RDONLY);

        count += read(file, name, sizeof name - 1) > 0 && strcmp(name, "kymo files\n") == 0;
        close(file);
    }
    globfree(&threads);
    return count;
}

static void read_write_sync(void)
{
    static char written[1 << 20];
    static char back[sizeof written + 1];
    int file = open("file", O_RDWR | O_CREAT, 0600);

    for (size_t i = 0; i < sizeof written; i++)
        written[i] = (char)(i % 251);
    EXPECT(kymo_file_write(file, written, sizeof written, 7), sizeof written);
    EXPECT(kymo_file_sync(file), 0);
    EXPECT(posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED), 0);
    EXPECT(kymo_file_read(open("file", O_RDONLY | O_NONBLOCK), back, sizeof back, 7),
           sizeof written);
    EXPECT(memcmp(back, written, sizeof written), 0);
    EXPECT(kymo_file_write(file, "abc", 3, -1), 3);
    EXPECT(lseek(file, -2, SEEK_CUR), 1);
    EXPECT(kymo_file_read(file, back, 2, -1), 2);
    EXPECT(memcmp(back, "bc", 2), 0);
    /* More than a ring holds, for one that takes none. */
    for (int i = 0; i < 200; i++)
        EXPECT(kymo_file_read(file, back, 1, INT64_C(1) << 40), 0);
    EXPECT(kymo_file_read(file, back, 1, -2), -EINVAL);
    EXPECT(kymo_file_write(open("file", O_RDONLY), "x", 1, 0), -EBADF);
    EXPECT(kymo_file_sync(900), -EBADF);
}

/* Prints how many workers there were. */
static void full_queue(void)
{
    static struct call calls[PLACES + QUEUED];
    static char bytes[PLACES + QUEUED];
    int ends[2];

    EXPECT(pipe(ends), 0);
    for (int i = 0; i < PLACES + QUEUED; i++) {
        calls[i] = (struct call){.make = call_file_read, .descriptor = ends[0], .bytes = &bytes[i]};
        begin(&calls[i], 1);
    }
    AWAIT(1, pending_file_submissions, QUEUED);
    EXPECT(figures(1).file_waits, PLACES);
    EXPECT(flagged(1, KYMO_TASK_FILE_WAIT_FLAG), PLACES);
    EXPECT(flagged(1, KYMO_TASK_FILE_WAIT_FLAG | KYMO_TASK_FILE_PENDING_FLAG), QUEUED);
    kymo_cancel(calls[PLACES].fiber);
    EXPECT(result_of(&calls[PLACES]), -ECANCELED);
    EXPECT(figures(1).pending_file_submissions, QUEUED - 1);
    EXPECT(write(ends[1], "xx", 2), 2);
    AWAIT(1, pending_file_submissions, QUEUED - 3);
    AWAIT(1, file_waits, PLACES);
    for (int i = 2; i < PLACES + QUEUED - 1; i++)
        EXPECT(write(ends[1], "x", 1), 1);
    for (int i = 0; i < PLACES + QUEUED; i++)
        EXPECT(i == PLACES ? bytes[i] == 0 : result_of(&calls[i]) == 1 && bytes[i] == 'x', true);
    EXPECT(figures(1).file_waits + figures(1).pending_file_submissions, 0);
    printf("%d\n", workers());
}

/* A read that says it was cancelled must never take a byte afterwards. */
static void cancel_races_completion(void)
{
    char bytes[100] = "";
    int ends[2];

    EXPECT(pipe(ends), 0);
    for (int i = 0; i < 100; i++) {
        struct call call = {.make = call_file_read, .descriptor = ends[0], .bytes = &bytes[i]};

        begin(&call, (unsigned)i % 2);
        AWAIT((unsigned)i % 2, file_waits, 1);
        kymo_cancel(call.fiber);
        if (i % 4 < 2)
            kymo_sleep(200000);
        EXPECT(write(ends[1], "x", 1), 1);
        if (result_of(&call) == -ECANCELED)
            EXPECT(kymo_wait_descriptor(ends[0], KYMO_READABLE, -1, 0) == KYMO_READABLE &&
                       read(ends[0], &(char){0}, 1) == 1 && bytes[i] == 0,
                   true);
        else
            EXPECT(call.result == 1 && bytes[i] == 'x', true);
    }
}

/* No byte ever comes, so only the kernel's cancel can end it. */
static void cancel_in_ring(void)
{
    int ends[2];

    EXPECT(pipe(ends), 0);

    struct call call = {.make = call_file_read, .descriptor = ends[0], .bytes = (char[1]){0}};

    begin(&call, 1);
    AWAIT(1, file_waits, 1);
    kymo_cancel(call.fiber);
    EXPECT(result_of(&call), -ECANCELED);
}

static ssize_t call_file_write(struct call *call)
{
    return kymo_file_write(call->descriptor, call->bytes, call->size, -1);
}

/* A worker cannot be interrupted, so its fiber stays until the write returns. */
static void cancel_on_worker(void)
{
    static char plenty[1 << 21];
    static char back[sizeof plenty];
    int ends[2];

    EXPECT(pipe(ends), 0);

    struct call call = {
        .make = call_file_write, .descriptor = ends[1], .bytes = plenty, .size = sizeof plenty};

    begin(&call, 1);
    EXPECT(kymo_wait_descriptor(ends[0], KYMO_READABLE, -1, NEVER), KYMO_READABLE);
    AWAIT(1, file_waits, 1);
    kymo_cancel(call.fiber);
    AWAIT(1, file_waits, 1);
    EXPECT(flagged(1, KYMO_TASK_FILE_WAIT_FLAG | KYMO_TASK_DESTROY_REQUESTED_FLAG), 1);
    for (ssize_t left = sizeof plenty; left > 0;)
        left -= kymo_read(ends[0], back, sizeof back, NEVER);
    EXPECT(result_of(&call), sizeof plenty);
}

const struct test_case file_cases[] = {{"read_write_sync", read_write_sync},
                                       {"full_queue", full_queue},
                                       {"cancel_races_completion", cancel_races_completion},
                                       {"cancel_in_ring", cancel_in_ring},
                                       {"cancel_on_worker", cancel_on_worker},
                                       {NULL, NULL}};
