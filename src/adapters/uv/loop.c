/*
 * A loop as an executor. From each poll to the next it is in a run, of a named callback or else of
 * a task with no node, so that no callback can pass for idle time.
 */
#include "polls.h"

#include <kymo/figures.h>
#include <kymo/uv.h>

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>

#if KYMO_WITH_ACCOUNTING

/* A node's task is its handle with these top bits, far from a program's pointers and counters. */
#define UNNAMED_TASK ((uintptr_t)0xeb << (sizeof(uintptr_t) * 8 - 8))

/* Aligning a frame can move it by less than this, and a nested uv_run moves it by more. */
#define FRAME_SLACK 64u

#define ADOPTION_SLOTS 2039u

enum sight {
    SIGHT_UNKNOWN,
    SIGHT_NONE,
    SIGHT_POLLS
};

struct visit {
    kymo_executor *executor;
    /* NULL while its polls are not followed. */
    uv_loop_t *loop;
    /* The frame that called uv_run, and how far below it libuv keeps its events, or zero. */
    uintptr_t frame;
    uintptr_t reach;
    /* How many names have been entered, and the task of the outermost. */
    unsigned scopes;
    uintptr_t task;
    bool has_polled;
    bool is_probe;
};

/* This thread's innermost kymo_uv_run. Initial-exec, as a poll must not allocate. */
static _Thread_local struct visit visit __attribute__((tls_model("initial-exec")));

/* Here and not in polls.c, so that a static link cannot leave that file out. */
__attribute__((constructor)) static void on_load(void)
{
    int saved = errno;

    kymo_uv_find_polls();
    errno = saved;
}

/* A callback may poll the loop's descriptor, or even run the loop, but not at the same depth. */
static bool is_own_poll(int descriptor, uintptr_t events)
{
    uintptr_t error = visit.frame - events - visit.reach;
    bool is_outside_callbacks =
        visit.reach != 0 ? error < FRAME_SLACK || -error < FRAME_SLACK : visit.scopes == 0;

    return is_outside_callbacks && descriptor == uv_backend_fd(visit.loop);
}

static void note_probe(uintptr_t events)
{
    visit.has_polled = true;
    /* A sanitizer may keep libuv's variables off the stack. */
    if (events > (uintptr_t)__builtin_frame_address(0) && events < visit.frame)
        visit.reach = visit.frame - events;
}

bool kymo_uv_poll_begins(int descriptor, uintptr_t events, int timeout)
{
    if (visit.loop == NULL || !is_own_poll(descriptor, events))
        return false;
    if (visit.is_probe) {
        note_probe(events);
        return false;
    }
    /* A poll that cannot wait is the loop's overhead. */
    if (timeout != 0)
        kymo_on_idle(visit.executor);
    else
        kymo_on_run_end(visit.executor, visit.scopes != 0 ? visit.task : UNNAMED_TASK);
    /* A name that was never left must not outlast its pass. */
    visit.scopes = 0;
    return true;
}

void kymo_uv_poll_ends(void)
{
    /* kymo_uv_run has counted the first. */
    if (visit.has_polled)
        kymo_on_pass(visit.executor);
    visit.has_polled = true;
    kymo_on_switch(visit.executor, UNNAMED_TASK);
}

static int run_from_frame(uv_loop_t *loop, uv_run_mode mode)
{
    visit.frame = (uintptr_t)__builtin_frame_address(0);
    return uv_run(loop, mode);
}

/* Volatile, so that the probe and real loops go through the very same code. */
static __typeof__(run_from_frame) *const volatile run_loop = run_from_frame;

/* Turns a loop of our own once. Whether its poll comes here depends on the program's link. */
static void *try_a_loop(void *result)
{
    uv_loop_t loop;
    uv_idle_t handle;

    if (uv_loop_init(&loop) != 0)
        return NULL;
    /* A closing handle keeps it alive for one turn. */
    uv_idle_init(&loop, &handle);
    uv_close((uv_handle_t *)&handle, NULL);
    visit = (struct visit){.loop = &loop, .is_probe = true};
    run_loop(&loop, UV_RUN_NOWAIT);
    visit.loop = NULL;
    uv_loop_close(&loop);
    *(struct visit *)result = visit;
    return NULL;
}

/*
 * On a brief thread, with no signals. From libuv 1.45 a loop has an io_uring, and the kernel
 * interrupts the thread that made one some time after it is closed.
 */
static enum sight probe(uintptr_t *reach)
{
    struct visit trial = {0};
    pthread_t thread;
    sigset_t all;
    sigset_t before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int error = pthread_create(&thread, NULL, try_a_loop, &trial);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error == 0)
        pthread_join(thread, NULL);
    *reach = trial.reach;
    return !trial.is_probe ? SIGHT_UNKNOWN : trial.has_polled ? SIGHT_POLLS : SIGHT_NONE;
}

static void warn_once(enum sight sight)
{
    static bool has_warned;

    if (!__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED))
        fprintf(stderr, "kymo: cannot see libuv's waits, so only named callbacks are timed: %s\n",
                sight == SIGHT_NONE
                    ? "link -lkymo-uv into the program, before libc, or put it in LD_PRELOAD"
                    : "there is no descriptor, thread or memory left for a trial loop");
}

/* Threads that come at once each probe, and find the same. */
static bool can_see_polls(uintptr_t *reach)
{
    static enum sight known_sight;
    static uintptr_t known_reach;
    /* Partner: the store below. */
    enum sight sight = __atomic_load_n(&known_sight, __ATOMIC_ACQUIRE);

    *reach = __atomic_load_n(&known_reach, __ATOMIC_RELAXED);
    if (sight == SIGHT_UNKNOWN) {
        int saved = errno;

        sight = probe(reach);
        if (sight != SIGHT_UNKNOWN) {
            __atomic_store_n(&known_reach, *reach, __ATOMIC_RELAXED);
            __atomic_store_n(&known_sight, sight, __ATOMIC_RELEASE);
        }
        if (sight != SIGHT_POLLS)
            warn_once(sight);
        errno = saved;
    }
    return sight == SIGHT_POLLS;
}

static uintptr_t task_of(kymo_node *node)
{
    static kymo_node *adopted[ADOPTION_SLOTS];
    kymo_node **slot = &adopted[(uintptr_t)node % ADOPTION_SLOTS];
    uintptr_t task = UNNAMED_TASK ^ (uintptr_t)node;

    /* The load and the store are partners. Nodes that share a slot only adopt more often. */
    if (node != NULL && __atomic_load_n(slot, __ATOMIC_ACQUIRE) != node &&
        kymo_node_adopt(node, task) == 0)
        __atomic_store_n(slot, node, __ATOMIC_RELEASE);
    return task;
}

/* Whoever reads the report may never see standard error, so an empty run there says it too. */
static void mark_as_blind(kymo_executor *executor)
{
    uintptr_t task = task_of(kymo_node_open("(libuv's waits are not seen)"));

    kymo_on_switch(executor, task);
    kymo_on_run_end(executor, task);
}

static bool is_in_callback_of(const kymo_executor *executor)
{
    struct kymo_running_task running;

    return visit.executor == executor ||
           (visit.executor != NULL && kymo_current_task(executor, &running, sizeof running) == 0);
}

int kymo_uv_run(kymo_executor *executor, uv_loop_t *loop, uv_run_mode mode)
{
    struct visit outer = visit;
    uintptr_t reach;

    if (executor == NULL || is_in_callback_of(executor)) {
        /* All of it belongs to the callback around it, if there is one. */
        visit = (struct visit){0};
    } else if (can_see_polls(&reach)) {
        visit = (struct visit){.executor = executor, .loop = loop, .reach = reach};
        kymo_on_pass(executor);
        kymo_on_switch(executor, UNNAMED_TASK);
    } else {
        visit = (struct visit){.executor = executor};
        mark_as_blind(executor);
    }

    int result = run_loop(loop, mode);

    kymo_on_idle(visit.executor);
    visit = outer;
    return result;
}

void kymo_uv_enter(kymo_node *node)
{
    if (visit.executor == NULL || visit.scopes++ != 0)
        return;
    visit.task = task_of(node);
    /* Without polls to end it, one pass would take in every wait. */
    if (visit.loop == NULL)
        kymo_on_pass(visit.executor);
    kymo_on_switch(visit.executor, visit.task);
}

void kymo_uv_leave(void)
{
    if (visit.scopes == 0 || --visit.scopes != 0)
        return;
    if (visit.loop != NULL)
        kymo_on_switch(visit.executor, UNNAMED_TASK);
    else
        kymo_on_run_end(visit.executor, visit.task);
}

#else

int kymo_uv_run(kymo_executor *executor, uv_loop_t *loop, uv_run_mode mode)
{
    (void)executor;
    return uv_run(loop, mode);
}

void kymo_uv_enter(kymo_node *node)
{
    (void)node;
}

void kymo_uv_leave(void)
{
}

#endif
