/* Everything at once across four groups. The arguments are a seed, the fibers for each group, and
 * where to save the recording. What fibers share is plain memory, for ThreadSanitizer to judge. */
#include "../programs/expect.h"

#include <kymo/fiber.h>
#include <kymo/snapshot.h>

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#define GROUPS 4u
#define STEPS 12u
#define AT_ONCE 6u

struct job {
    kymo_fiber *fiber;
    unsigned seed;
    unsigned steps;
    unsigned counted;
    unsigned sent;
};

static unsigned jobs_in_group;
static int file;
static kymo_channel *channel;
static kymo_mutex mutex;
static unsigned counted;
static unsigned received;
static atomic_bool is_over;

static unsigned below(unsigned *seed, unsigned limit)
{
    return (unsigned)rand_r(seed) % limit;
}

static kymo_fiber *spawn_in(unsigned group, const char *name, void (*body)(void *), void *argument)
{
    const struct kymo_fiber_options options = {
        .size = sizeof options, .name = name, .group = KYMO_IN_GROUP(group)};
    kymo_fiber *fiber;

    EXPECT(kymo_spawn(&fiber, &options, body, argument) == 0);
    return fiber;
}

static bool is_as_wanted(ssize_t result, ssize_t wanted)
{
    EXPECT(result == wanted || (result == -ECANCELED && kymo_is_cancelled()));
    return result == wanted;
}

static void write_word(void *socket)
{
    EXPECT(kymo_write(*(int *)socket, "word", 4, KYMO_NO_DEADLINE) == 4);
}

static void use_sockets(struct job *job)
{
    char word[4];
    int ends[2];

    EXPECT(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);

    kymo_fiber *writer = spawn_in(below(&job->seed, GROUPS), "writer", write_word, &ends[1]);

    if (is_as_wanted(kymo_read(ends[0], word, 4, KYMO_NO_DEADLINE), 4))
        EXPECT(memcmp(word, "word", 4) == 0);
    EXPECT(kymo_join(writer) == 0 && kymo_close(ends[0]) == 0 && kymo_close(ends[1]) == 0);
}

static void use_file(const struct job *job)
{
    int64_t offset = (int64_t)(kymo_current_task_instance() * sizeof job->seed);
    unsigned back = 0;

    if (is_as_wanted(kymo_file_write(file, &job->seed, sizeof back, offset), sizeof back) &&
        is_as_wanted(kymo_file_read(file, &back, sizeof back, offset), sizeof back))
        EXPECT(back == job->seed);
}

static void count_under_mutex(struct job *job)
{
    EXPECT(kymo_mutex_lock(&mutex, KYMO_NO_DEADLINE) == 0);

    unsigned before = counted;

    EXPECT(kymo_migrate(below(&job->seed, GROUPS)) == 0);
    counted = before + 1;
    job->counted++;
    kymo_mutex_unlock(&mutex);
}

static void send_memory(struct job *job)
{
    unsigned *one = malloc(sizeof *one);

    EXPECT(one != NULL);
    *one = 1;
    if (kymo_channel_send(channel, &one, kymo_deadline_in(below(&job->seed, 100000))) == 0)
        job->sent++;
    else
        free(one);
}

static void work(void *argument)
{
    struct job *job = argument;

    for (; job->steps < STEPS; job->steps++) {
        unsigned choice = below(&job->seed, 7);

        if (choice == 0)
            kymo_yield();
        else if (choice == 1)
            is_as_wanted(kymo_sleep(below(&job->seed, 100000)), 0);
        else if (choice == 2)
            EXPECT(kymo_migrate(below(&job->seed, GROUPS)) == 0);
        else if (choice == 3)
            use_sockets(job);
        else if (choice == 4)
            use_file(job);
        else if (choice == 5)
            count_under_mutex(job);
        else
            send_memory(job);
    }
}

static void drive(void *argument)
{
    struct job *total = argument;
    struct job jobs[AT_ONCE] = {0};

    for (unsigned i = 0; i < jobs_in_group + AT_ONCE; i++) {
        struct job *job = &jobs[i % AT_ONCE];

        if (job->fiber != NULL) {
            EXPECT(kymo_join(job->fiber) == 0 && job->steps == STEPS);
            total->counted += job->counted;
            total->sent += job->sent;
        }
        *job = (struct job){.seed = below(&total->seed, RAND_MAX)};
        if (i < jobs_in_group)
            job->fiber = spawn_in(below(&total->seed, GROUPS), "worker", work, job);
        job = &jobs[below(&total->seed, AT_ONCE)];
        if (below(&total->seed, 3) == 0 && job->fiber != NULL)
            EXPECT(kymo_cancel(job->fiber) == 0);
    }
}

static void *receive(void *unused)
{
    for (unsigned *one; kymo_channel_receive(channel, &one, KYMO_NO_DEADLINE) == 0; free(one))
        received += *one;
    return unused;
}

static void *observe(void *unused)
{
    for (unsigned id = 0; !is_over; id = (id + 1) % GROUPS, sleep_us(100)) {
        struct kymo_group_snapshot now;
        struct kymo_stack_pool_snapshot stacks;
        struct kymo_task_snapshot items[64];
        size_t count;
        uint64_t total;

        EXPECT(kymo_group_snapshot(id, &now, sizeof now) == 0);
        EXPECT(now.members <= 64 && now.running <= 1 && now.timer_waits <= now.waiting);
        EXPECT(now.descriptor_waits + now.file_waits + now.dormancy_candidates <= now.waiting);
        EXPECT(kymo_task_snapshots(id, items, 64, sizeof *items, &count, &total) == 0);
        EXPECT(count == total && kymo_stack_pool_snapshot(&stacks, sizeof stacks) == 0);
    }
    return unused;
}

int main(int argc, char **argv)
{
    struct kymo_stack_pool_snapshot stacks;
    struct job drivers[GROUPS] = {0};
    pthread_t receiver;
    pthread_t observer;

    EXPECT(argc == 4 && kymo_start(NULL) == 0);
    jobs_in_group = (unsigned)strtoul(argv[2], NULL, 10);
    EXPECT((file = open(argv[3], O_RDWR | O_CREAT, 0600)) >= 0 && unlink(argv[3]) == 0);
    channel = kymo_channel_create(sizeof(unsigned *), 2);
    EXPECT(pthread_create(&receiver, NULL, receive, NULL) == 0);
    for (unsigned id = 0; id < GROUPS; id++) {
        drivers[id].seed = (unsigned)strtoul(argv[1], NULL, 10) * GROUPS + id;
        drivers[id].fiber = spawn_in(id, "driver", drive, &drivers[id]);
    }
    EXPECT(pthread_create(&observer, NULL, observe, NULL) == 0);
    for (unsigned id = 0; id < GROUPS; id++)
        EXPECT(kymo_join(drivers[id].fiber) == 0);
    is_over = true;
    kymo_channel_close(channel);
    EXPECT(pthread_join(receiver, NULL) == 0 && pthread_join(observer, NULL) == 0);
    EXPECT(kymo_fiber_shutdown(KYMO_NO_DEADLINE) == 0 && counted > 0 && received > 0);
    for (unsigned id = 0; id < GROUPS; id++) {
        struct kymo_group_snapshot now;

        EXPECT(kymo_group_snapshot(id, &now, sizeof now) == 0 && now.members == 0);
        counted -= drivers[id].counted;
        received -= drivers[id].sent;
    }
    EXPECT(kymo_stack_pool_snapshot(&stacks, sizeof stacks) == 0 && stacks.reserved_bytes == 0);
    EXPECT(counted == 0 && received == 0 && kymo_save(argv[3]) == 0);
    kymo_channel_destroy(channel);
    kymo_stop();
    return 0;
}
