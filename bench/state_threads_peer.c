/* The work of fiber_sides.h on State Threads, which has no yield and no guards. */
#include "fiber_sides.h"

#include <st.h>
#include <stdint.h>

/* It has no channels either. Its threads share one processor, so this needs no lock. */
struct channel {
    st_cond_t changed;
    bool is_full;
    uintptr_t item;
};

static struct channel there, back;

static void enter(void (*work)(void))
{
    if (there.changed == NULL)
        require(st_init() == 0 && (there.changed = st_cond_new()) != NULL &&
                    (back.changed = st_cond_new()) != NULL,
                "start State Threads");
    work();
}

static void put(struct channel *channel, uintptr_t item)
{
    while (channel->is_full)
        st_cond_wait(channel->changed);
    channel->item = item;
    channel->is_full = true;
    st_cond_signal(channel->changed);
}

static uintptr_t take(struct channel *channel)
{
    while (!channel->is_full)
        st_cond_wait(channel->changed);
    channel->is_full = false;
    st_cond_signal(channel->changed);
    return channel->item;
}

static st_thread_t start(void *(*body)(void *), void *argument)
{
    st_thread_t thread = st_thread_create(body, argument, true, STACK_SIZE);

    require(thread != NULL, "spawn on State Threads");
    return thread;
}

static void *answer(void *count)
{
    for (unsigned i = 0; i < *(unsigned *)count / 2; i++)
        put(&back, take(&there) + 1);
    return NULL;
}

static void handoff(unsigned count)
{
    st_thread_t other = start(answer, &count);
    uintptr_t number = 0;

    for (unsigned i = 0; i < count / 2; i++) {
        put(&there, number + 1);
        number = take(&back);
    }
    st_thread_join(other, NULL);
    require(number == count, "hand over on State Threads");
}

static void *count_run(void *runs)
{
    ++*(unsigned *)runs;
    return NULL;
}

static void spawn(unsigned count, unsigned at_once)
{
    static st_thread_t spawned[BURST];
    unsigned runs = 0;

    for (unsigned done = 0; done < count; done += at_once) {
        for (unsigned i = 0; i < at_once; i++)
            spawned[i] = start(count_run, &runs);
        for (unsigned i = 0; i < at_once; i++)
            st_thread_join(spawned[i], NULL);
    }
    require(runs == count, "spawn on State Threads");
}

const struct side state_threads_side = {"state_threads", enter, NULL, handoff, spawn};
