/*
 * Uses each part of the runtime that needs memory or a thread. A call that lacks them is made
 * again, and that must work, as if the first had never been.
 */
#include "../programs/expect.h"

#include <kymo/fiber.h>
#include <kymo/snapshot.h>

#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

/* More than an arena holds. */
#define SENDERS 70u

#define RETRIED(call)                                                                              \
    __extension__({                                                                                \
        long first_ = (call);                                                                      \
        is_shortage(first_) ? (call) : first_;                                                     \
    })

static kymo_channel *channel;
static int pair[2];

static bool is_shortage(long result)
{
    if (result != -ENOMEM && result != -EAGAIN)
        return false;
    fputs("retried\n", stderr);
    return true;
}

static int create_channel(void)
{
    channel = kymo_channel_create(sizeof(uintptr_t), 1);
    return channel != NULL ? 0 : -ENOMEM;
}

static void send_number(void *number)
{
    EXPECT(kymo_channel_send(channel, (void *)&number, KYMO_NO_DEADLINE) == 0);
}

static void use_descriptors(void *unused)
{
    int file = (int)syscall(SYS_memfd_create, "file", 0);
    char byte = 0;

    (void)unused;
    EXPECT(RETRIED(kymo_read(pair[0], &byte, 1, kymo_deadline_in(1000000))) == -ETIMEDOUT);
    EXPECT(RETRIED(kymo_write(pair[1], "x", 1, KYMO_NO_DEADLINE)) == 1);
    EXPECT(RETRIED(kymo_read(pair[0], &byte, 1, KYMO_NO_DEADLINE)) == 1 && byte == 'x');
    EXPECT(RETRIED(kymo_file_write(file, "y", 1, 0)) == 1);
    EXPECT(RETRIED(kymo_file_sync(file)) == 0);
    EXPECT(RETRIED(kymo_file_read(file, &byte, 1, 0)) == 1 && byte == 'y');
}

static void travel(void *unused)
{
    long group = RETRIED(kymo_group_reserve());

    (void)unused;
    EXPECT(group == KYMO_FIRST_DEDICATED_GROUP && RETRIED(kymo_migrate((unsigned)group)) == 0);
    EXPECT(RETRIED(kymo_migrate(2)) == 0 && kymo_group_release() == 0);
}

static void ignore_health(const struct kymo_watchdog_report *report, void *context)
{
    (void)report;
    (void)context;
}

static kymo_fiber *spawn(const char *name, unsigned group, void (*body)(void *), uintptr_t argument)
{
    const struct kymo_fiber_options options = {sizeof options, name, .group = KYMO_IN_GROUP(group)};
    kymo_fiber *fiber = NULL;

    EXPECT(RETRIED(kymo_spawn(&fiber, &options, body, (void *)argument)) == 0);
    return fiber;
}

int main(void)
{
    const struct kymo_watchdog_options watchdog = {sizeof watchdog, .callback = ignore_health};
    kymo_fiber *senders[SENDERS];
    struct kymo_stack_pool_snapshot pool;
    uintptr_t sum = 0;

    EXPECT(RETRIED(kymo_start(NULL)) == 0 && RETRIED(create_channel()) == 0);
    EXPECT(RETRIED(kymo_watchdog_start(&watchdog)) == 0);
    EXPECT(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair) == 0);
    for (unsigned i = 0; i < SENDERS; i++)
        senders[i] = spawn("sender", i % 2, send_number, i);
    for (uintptr_t i = 0, number = 0; i < SENDERS; i++, sum += number)
        EXPECT(kymo_channel_receive(channel, &number, KYMO_NO_DEADLINE) == 0);
    for (unsigned i = 0; i < SENDERS; i++)
        EXPECT(kymo_join(senders[i]) == 0);
    EXPECT(kymo_join(spawn("user", 0, use_descriptors, 0)) == 0);
    EXPECT(kymo_join(spawn("traveller", 0, travel, 0)) == 0);
    EXPECT(kymo_watchdog_stop() == 0 && kymo_fiber_shutdown(KYMO_NO_DEADLINE) == 0);
    EXPECT(kymo_stack_pool_snapshot(&pool, sizeof pool) == 0);
    printf("sum %" PRIuPTR ", live stacks %" PRIu64 "\n", sum, pool.live_stacks);
    return 0;
}
