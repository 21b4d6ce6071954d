/*
 * make_recording EVENTS FILE: saves a recording of at least that many events. Thousands of fibers
 * in two groups wake each other from inside calls, and a few of their runs are stalls.
 */
#include <kymo/fiber.h>

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PAIRS 2000u
#define NODES 20u
#define STALL_US 60000u

/* Each message gives a wake-up, a run, a call and a user event at least. */
#define EVENTS_A_MESSAGE 9u

static size_t messages_each;

static void handle(uintptr_t message)
{
    kymo_record(KYMO_USER(0), message);
}

/* As -finstrument-functions would. */
static void enter(void (*function)(uintptr_t))
{
    kymo_record(KYMO_EVENT_FUNCTION_ENTRY, (uintptr_t)function);
}

static void leave(void (*function)(uintptr_t))
{
    kymo_record(KYMO_EVENT_FUNCTION_EXIT, (uintptr_t)function);
}

static void send_all(void *channel)
{
    static _Atomic size_t senders;
    size_t stalls_at = ++senders % (PAIRS / 5) == 0 ? messages_each * senders / PAIRS : 0;

    for (size_t i = 1; i <= messages_each; i++) {
        if (i == stalls_at)
            usleep(STALL_US);
        kymo_channel_send(channel, &i, KYMO_NO_DEADLINE);
    }
    kymo_channel_close(channel);
}

static void receive_all(void *channel)
{
    for (int status = 0; status == 0;) {
        size_t message = 0;

        enter(handle);
        status = kymo_channel_receive(channel, &message, KYMO_NO_DEADLINE);
        handle(message);
        leave(handle);
    }
}

static kymo_fiber *spawn(const char *kind, unsigned pair, void (*body)(void *), void *channel)
{
    kymo_fiber *fiber;
    char name[32];
    const struct kymo_fiber_options options = {
        .size = sizeof options, .name = name, .group = KYMO_IN_GROUP(pair % 2)};

    snprintf(name, sizeof name, "%s %u", kind, pair % NODES);
    if (channel == NULL || kymo_spawn(&fiber, &options, body, channel) != 0)
        exit(1);
    return fiber;
}

int main(int count, char **arguments)
{
    static kymo_fiber *fibers[PAIRS][2];
    static kymo_channel *channels[PAIRS];

    if (count != 3)
        return 2;

    size_t events = strtoul(arguments[1], NULL, 10);

    messages_each = events / EVENTS_A_MESSAGE / PAIRS + 1;
    /* One ring may get them all. */
    if (kymo_start(&(struct kymo_config){sizeof(struct kymo_config),
                                         .ring_items = events + events / 2}) != 0)
        return 1;
    for (unsigned i = 0; i < PAIRS; i++) {
        channels[i] = kymo_channel_create(sizeof(size_t), 0);
        fibers[i][0] = spawn("receiver", i, receive_all, channels[i]);
        fibers[i][1] = spawn("sender", i, send_all, channels[i]);
    }
    for (unsigned i = 0; i < PAIRS; i++) {
        kymo_join(fibers[i][0]);
        kymo_join(fibers[i][1]);
        kymo_channel_destroy(channels[i]);
    }
    return kymo_save(arguments[2]) != 0;
}
