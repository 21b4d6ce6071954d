/* Waits for descriptors, their figures, and fairness. */
#include "cases.h"

#include <limits.h>

static ssize_t call_wait(struct call *call)
{
    return kymo_wait_descriptor(call->descriptor, KYMO_READABLE, call->other, NEVER);
}

static void readiness(void)
{
    int ends[2];
    int cancel[2];
    uint64_t deadline = SOON;

    EXPECT(pipe(ends) | pipe(cancel), 0);
    EXPECT(kymo_wait_descriptor(ends[0], KYMO_READABLE, cancel[0], deadline), -ETIMEDOUT);
    EXPECT(kymo_deadline_in(0) >= deadline, true);
    EXPECT(kymo_wait_descriptor(ends[0], KYMO_READABLE, -1, 0), -ETIMEDOUT);
    EXPECT(kymo_wait_descriptor(ends[1], KYMO_READABLE | KYMO_WRITABLE, -1, NEVER), KYMO_WRITABLE);
    EXPECT(write(ends[1], "x", 1), 1);
    /* It stays ready with no new edge, and counts after the deadline too. */
    for (uint64_t until = NEVER; until != 2; until++)
        EXPECT(kymo_wait_descriptor(ends[0], KYMO_READABLE, -1, until), KYMO_READABLE);
    EXPECT(write(cancel[1], "x", 1), 1);
    EXPECT(kymo_wait_descriptor(ends[0], KYMO_READABLE, cancel[0], NEVER), -EINTR);
    EXPECT(kymo_wait_descriptor(creat("file", 0600), KYMO_WRITABLE, -1, NEVER), KYMO_WRITABLE);
    EXPECT(kymo_wait_descriptor(ends[0], 4, -1, NEVER), -EINVAL);
    EXPECT(kymo_wait_descriptor(ends[0], KYMO_READABLE, 900, NEVER), -EBADF);
    EXPECT(kymo_wait_descriptor(900, KYMO_READABLE, -1, NEVER), -EBADF);
    EXPECT(kymo_wait_descriptor(INT_MAX, KYMO_READABLE, -1, NEVER), -EBADF);
    EXPECT(kymo_close(-1), -EBADF);
}

static void wait_figures(void)
{
    int ends[2];
    int cancel[2];

    EXPECT(pipe(ends) | pipe(cancel), 0);

    struct call calls[] = {{.make = call_wait, .descriptor = ends[0], .other = cancel[0]},
                           {.make = call_wait, .descriptor = ends[0], .other = -1},
                           {.make = call_wait, .descriptor = ends[0], .other = -1}};

    for (int i = 0; i < 3; i++)
        begin(&calls[i], 1);
    AWAIT(1, descriptor_waits, 3);
    EXPECT(figures(1).interrupt_waits, 1);
    EXPECT(flagged(1, KYMO_TASK_DESCRIPTOR_WAIT_FLAG), 3);
    kymo_cancel(calls[1].fiber);
    EXPECT(result_of(&calls[1]), -ECANCELED);
    EXPECT(write(cancel[1], "x", 1), 1);
    EXPECT(result_of(&calls[0]), -EINTR);
    EXPECT(figures(1).interrupt_waits, 0);
    EXPECT(figures(1).descriptor_waits, 1);
    EXPECT(close(ends[1]), 0);
    EXPECT(result_of(&calls[2]), KYMO_READABLE);
    EXPECT(figures(1).descriptor_waits, 0);
}

/* In a fiber, so that nothing else polls or rings meanwhile. */
static void poll_figures(void)
{
    struct call calls[3];
    int ends[3][2];

    /* The doorbell of this fiber's own spawn may still be to come. */
    kymo_sleep(1000000);
    for (int i = 0; i < 3; i++) {
        EXPECT(pipe(ends[i]), 0);
        calls[i] = (struct call){.make = call_read, .descriptor = ends[i][0]};
        begin(&calls[i], 0);
    }
    AWAIT(0, descriptor_waits, 3);

    struct kymo_group_snapshot before = figures(0);

    for (int i = 0; i < 3; i++)
        EXPECT(write(ends[i][1], "x", 1), 1);
    for (int i = 0; i < 3; i++)
        EXPECT(result_of(&calls[i]), 1);
    EXPECT(figures(0).poll_batches - before.poll_batches, 1);
    EXPECT(figures(0).poll_events - before.poll_events, 3);
}

static void close_wakes(void)
{
    int ends[2];
    int idle[2];

    open_tcp(ends);
    EXPECT(pipe(idle), 0);

    struct call calls[] = {{.make = call_read, .descriptor = ends[0]},
                           {.make = call_accept, .descriptor = listen_on_loopback(1)},
                           {.make = call_wait, .descriptor = idle[0], .other = ends[0]},
                           {.make = call_read, .descriptor = ends[0]}};

    for (unsigned i = 0; i < 4; i++)
        begin(&calls[i], i / 2);
    AWAIT(0, descriptor_waits, 2);
    AWAIT(1, descriptor_waits, 2);
    EXPECT(kymo_close(ends[0]) | kymo_close(calls[1].descriptor), 0);
    EXPECT(open("/dev/zero", O_RDONLY) >= 0, true);
    for (int i = 0; i < 4; i++)
        EXPECT(result_of(&calls[i]), -EBADF);
}

static ssize_t read_zeros(struct call *call)
{
    char byte = 0;
    ssize_t result;

    while ((result = kymo_read(call->descriptor, &byte, 1, NEVER)) == 1 && byte == 0)
        continue;
    return result;
}

/* In a fiber, which runs only when the reader has yielded inside a call. */
static void close_during_a_yield(void)
{
    struct call reader = {.make = read_zeros, .descriptor = open("/dev/zero", O_RDONLY)};

    begin(&reader, 0);
    kymo_yield();
    EXPECT(kymo_close(reader.descriptor), 0);
    EXPECT(open("/proc/self/status", O_RDONLY), reader.descriptor);
    EXPECT(result_of(&reader), -EBADF);
}

static void number_used_again(void)
{
    int old[2];
    int fresh[2] = {-1, -1};

    EXPECT(pipe(old), 0);
    EXPECT(kymo_read(old[0], &(char){0}, 1, SOON), -ETIMEDOUT);
    /* The copy keeps the old registration alive. */
    EXPECT(dup(old[0]) >= 0 && close(old[0]) == 0 && pipe(fresh) == 0, true);
    EXPECT(fresh[0], old[0]);
    EXPECT(write(old[1], "x", 1), 1);
    EXPECT(kymo_wait_descriptor(fresh[0], KYMO_READABLE, -1, SOON), -ETIMEDOUT);

    struct call writer = {.make = call_write, .descriptor = fresh[1], .bytes = "x", .size = 1};

    begin(&writer, 0);
    EXPECT(kymo_read(fresh[0], &(char){0}, 1, NEVER), 1);
    EXPECT(result_of(&writer), 1);
    for (int round = 0; round < 3; round++) {
        open_tcp(fresh);
        writer.descriptor = fresh[0];
        begin(&writer, 0);
        EXPECT(kymo_read(fresh[1], (char[2]){0}, 2, NEVER), 1);
        EXPECT(result_of(&writer), 1);
        EXPECT(close(fresh[0]) | close(fresh[1]), 0);
    }
}

static ssize_t hog(struct call *call)
{
    while (!kymo_is_cancelled()) {
        if (call->other == 0)
            kymo_yield();
        else if (call->other == 1)
            kymo_read(call->descriptor, &(char){0}, 1, NEVER);
        else if (call->other == 2)
            kymo_wait_descriptor(call->descriptor, KYMO_READABLE, -1, 0);
        else
            kymo_file_read(call->descriptor, &(char){0}, 1, 0);
    }
    return 0;
}

static void no_starving(void)
{
    int ends[2];
    int file = creat("file", 0600);

    EXPECT(pipe(ends), 0);
    for (int way = 0; way < 4; way++) {
        struct call busy = {.make = hog, .descriptor = open("/dev/zero", O_RDONLY), .other = way};
        struct call writer = {.make = call_write, .descriptor = ends[1], .bytes = "x", .size = 1};

        begin(&busy, 0);
        EXPECT(kymo_sleep(1000000), 0);
        begin(&writer, 0);
        EXPECT(kymo_read(ends[0], &(char){0}, 1, NEVER), 1);
        EXPECT(kymo_file_sync(file), 0);
        kymo_cancel(busy.fiber);
        EXPECT(result_of(&busy) + result_of(&writer), 1);
    }
}

const struct test_case wait_cases[] = {{"readiness", readiness},
                                       {"wait_figures", wait_figures},
                                       {"poll_figures", poll_figures},
                                       {"close_wakes", close_wakes},
                                       {"close_during_a_yield", close_during_a_yield},
                                       {"number_used_again", number_used_again},
                                       {"no_starving", no_starving},
                                       {NULL, NULL}};
