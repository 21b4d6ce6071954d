#include "fiber/waiting.h"

#include <stdlib.h>
#include <string.h>

struct kymo_channel {
    spinlock lock;
    bool is_closed;
    /* Senders wait only while it is full, and receivers only while it is empty. */
    struct list senders;
    struct list receivers;
    size_t item_size;
    size_t capacity;
    size_t first;
    size_t count;
    char items[];
};

kymo_channel *kymo_channel_create(size_t item_size, size_t capacity)
{
    size_t size;

    if (__builtin_mul_overflow(item_size, capacity, &size) ||
        size > PTRDIFF_MAX - sizeof(kymo_channel) - CACHE_LINE)
        return NULL;

    /* The size is in whole cache lines, since the next channel may be for another group. */
    kymo_channel *channel = aligned_alloc(CACHE_LINE, (sizeof *channel + size + CACHE_LINE - 1) &
                                                          ~(size_t)(CACHE_LINE - 1));

    if (channel != NULL)
        *channel = (kymo_channel){.item_size = item_size, .capacity = capacity};
    return channel;
}

void kymo_channel_destroy(kymo_channel *channel)
{
    free(channel);
}

HOT void copy_item(const kymo_channel *channel, void *to, const void *from)
{
    if (likely(channel->item_size == sizeof(void *)))
        memcpy(to, from, sizeof(void *));
    else if (channel->item_size != 0)
        memcpy(to, from, channel->item_size);
}

static void append(kymo_channel *channel, const void *item)
{
    size_t place = channel->first + channel->count++;

    place -= place >= channel->capacity ? channel->capacity : 0;
    copy_item(channel, channel->items + place * channel->item_size, item);
}

static void take_first(kymo_channel *channel, void *item)
{
    copy_item(channel, item, channel->items + channel->first * channel->item_size);
    channel->first = channel->first + 1 < channel->capacity ? channel->first + 1 : 0;
    channel->count--;
}

HOT int check_call(const kymo_channel *channel, const void *item)
{
    const struct kymo_fiber *self = current_fiber();

    if (unlikely(channel == NULL || (item == NULL && channel->item_size != 0)))
        return -EINVAL;
    return is_cancel_pending(self) ? -ECANCELED : 0;
}

/* Call it under the channel's lock, which it releases. Only a call that waits fills in a waiter. */
HOT int wait_with(kymo_channel *channel, struct list *waiters, void *item, uint64_t deadline,
                  enum kymo_reason reason)
{
    struct waiter self = {.fiber = current_fiber(), .item = item};

    return wait_in(waiters, &channel->lock, &self, deadline, WAITS_CANCELLABLY, reason);
}

/* The wake-up comes last, since the one who is woken may destroy the channel. */
HOT int unlock_and_wake(kymo_channel *channel, struct waiter *partner, int result)
{
    spin_unlock(&channel->lock);
    if (partner != NULL)
        wake(partner);
    return result;
}

int kymo_channel_send(kymo_channel *channel, const void *item, uint64_t deadline)
{
    int error = check_call(channel, item);

    if (error != 0)
        return error;
    spin_lock(&channel->lock);

    struct waiter *receiver = claim_waiter(&channel->receivers);

    if (receiver != NULL)
        copy_item(channel, receiver->item, item);
    else if (channel->is_closed)
        error = -EPIPE;
    else if (channel->count < channel->capacity)
        append(channel, item);
    else
        return wait_with(channel, &channel->senders, (void *)item, deadline, KYMO_REASON_SEND);
    return unlock_and_wake(channel, receiver, error);
}

int kymo_channel_receive(kymo_channel *channel, void *item, uint64_t deadline)
{
    int error = check_call(channel, item);

    if (error != 0)
        return error;
    spin_lock(&channel->lock);

    struct waiter *sender = claim_waiter(&channel->senders);

    if (channel->count != 0) {
        take_first(channel, item);
        if (sender != NULL)
            append(channel, sender->item);
    } else if (sender != NULL) {
        copy_item(channel, item, sender->item);
    } else if (channel->is_closed) {
        error = -EPIPE;
    } else {
        return wait_with(channel, &channel->receivers, item, deadline, KYMO_REASON_RECEIVE);
    }
    return unlock_and_wake(channel, sender, error);
}

void kymo_channel_close(kymo_channel *channel)
{
    refuse_forked_child();
    if (channel == NULL)
        return;
    spin_lock(&channel->lock);
    channel->is_closed = true;
    kymo_wake_all(channel->senders.first != NULL ? &channel->senders : &channel->receivers,
                  &channel->lock, -EPIPE);
}
