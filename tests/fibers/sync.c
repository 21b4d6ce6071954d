/* Channels, mutexes and conditions, between groups and with plain threads. */
#include "cases.h"

#define PARTIES 4
#define ROUNDS 200

static kymo_channel *channel;
static kymo_mutex mutex;
static kymo_condition condition;
static int turn;

struct party {
    void (*body)(void *);
    int number;
};

static void *run_party(void *argument)
{
    struct party *party = argument;

    party->body(&party->number);
    return NULL;
}

/* Two fibers of one group, one of another, and a plain thread. */
static void run_parties(void (*body)(void *))
{
    struct party plain = {body, PARTIES - 1};
    kymo_fiber *fibers[] = {spawn(IN(1), body, &(int){0}), spawn(IN(1), body, &(int){1}),
                            spawn(IN(2), body, &(int){2})};
    pthread_t thread;

    EXPECT(pthread_create(&thread, NULL, run_party, &plain) == 0);
    for (int i = 0; i < PARTIES - 1; i++)
        EXPECT(kymo_join(fibers[i]) == 0);
    EXPECT(pthread_join(thread, NULL) == 0);
}

/* Its deadlines are short, so that they race with the receiver. */
static void send_in_order(void *number)
{
    for (int round = 0; round < ROUNDS;) {
        int item[3] = {*(int *)number, round, -round};
        int result = kymo_channel_send(channel, item, kymo_deadline_in(20000));

        EXPECT(result == 0 || result == -ETIMEDOUT);
        round += result == 0;
    }
}

static void receive_until_closed(void *unused)
{
    int next[PARTIES] = {0};
    int item[3];

    (void)unused;
    for (int result;
         (result = kymo_channel_receive(channel, item, kymo_deadline_in(20000))) != -EPIPE;)
        EXPECT(result == -ETIMEDOUT || (item[1] == next[item[0]]++ && item[2] == -item[1]));
    for (int i = 0; i < PARTIES; i++)
        EXPECT(next[i] == ROUNDS);
}

CASE(a_channel_loses_and_repeats_nothing)
{
    for (size_t capacity = 0; capacity <= 3; capacity += 3) {
        channel = kymo_channel_create(3 * sizeof(int), capacity);

        kymo_fiber *receiver = spawn(IN(1), receive_until_closed, NULL);

        run_parties(send_in_order);
        kymo_channel_close(channel);
        EXPECT(kymo_join(receiver) == 0);
        kymo_channel_destroy(channel);
    }
}

static void fail_to_send(void *error)
{
    EXPECT(kymo_channel_send(channel, "x", NEVER) == *(int *)error);
}

FIBER_CASE(a_channels_wait_ends_by_deadline_cancel_or_close)
{
    uint64_t deadline = kymo_deadline_in(MS);
    char item = 0;

    EXPECT(kymo_channel_create(SIZE_MAX, 2) == NULL);
    channel = kymo_channel_create(1, 1);
    EXPECT(kymo_channel_receive(channel, &item, deadline) == -ETIMEDOUT);
    EXPECT(monotonic_ns() >= deadline && kymo_channel_send(channel, NULL, 0) == -EINVAL);
    EXPECT(kymo_channel_send(channel, "a", 0) == 0);
    EXPECT(kymo_channel_send(channel, "b", 0) == -ETIMEDOUT);

    kymo_fiber *cancelled = spawn(IN(1), fail_to_send, &(int){-ECANCELED});
    kymo_fiber *shut_out = spawn(IN(1), fail_to_send, &(int){-EPIPE});

    AWAIT(group(1).waiting == 2);
    cancel_and_join(cancelled);
    kymo_channel_close(channel);
    EXPECT(kymo_join(shut_out) == 0 && kymo_channel_send(channel, "c", 0) == -EPIPE);
    EXPECT(kymo_channel_receive(channel, &item, 0) == 0 && item == 'a');
    EXPECT(kymo_channel_receive(channel, &item, NEVER) == -EPIPE);
    kymo_channel_destroy(channel);
}

static void take_turns(void *number)
{
    for (int round = 0; round < ROUNDS / 2; round++) {
        while (kymo_mutex_lock(&mutex, kymo_deadline_in(20000)) == -ETIMEDOUT)
            continue;
        while (turn % PARTIES != *(int *)number)
            EXPECT(kymo_condition_wait(&condition, &mutex, NEVER) == 0);

        int before = turn;

        kymo_yield();
        turn = before + 1;
        kymo_condition_broadcast(&condition);
        kymo_mutex_unlock(&mutex);
    }
}

CASE(a_mutex_and_a_condition_keep_turns)
{
    run_parties(take_turns);
    EXPECT(turn == PARTIES * ROUNDS / 2);
}

static void wait_once(void *result)
{
    EXPECT(kymo_mutex_lock(&mutex, NEVER) == 0);
    EXPECT(kymo_condition_wait(&condition, &mutex, NEVER) == *(int *)result);
    EXPECT(kymo_mutex_lock(&mutex, 0) == -EDEADLK);
    kymo_mutex_unlock(&mutex);
}

static void fail_to_lock(void *unused)
{
    (void)unused;
    EXPECT(kymo_mutex_lock(&mutex, 0) == -ETIMEDOUT);
    EXPECT(kymo_mutex_lock(&mutex, kymo_deadline_in(MS)) == -ETIMEDOUT);
}

CASE(a_conditions_wait_always_ends_with_the_mutex)
{
    kymo_fiber *first = spawn(NULL, wait_once, &(int){0});
    kymo_fiber *second = spawn(NULL, wait_once, &(int){-ECANCELED});

    AWAIT(group(0).waiting == 2);
    kymo_condition_signal(&condition);
    EXPECT(kymo_join(first) == 0 && group(0).waiting == 1 && kymo_mutex_lock(&mutex, 0) == 0);
    EXPECT(kymo_condition_wait(&condition, &mutex, kymo_deadline_in(MS)) == -ETIMEDOUT);
    EXPECT(kymo_cancel(second) == 0);
    cancel_and_join(spawn(NULL, fail_to_lock, NULL));
    EXPECT(group(0).waiting == 1);
    kymo_mutex_unlock(&mutex);
    EXPECT(kymo_join(second) == 0);
}
