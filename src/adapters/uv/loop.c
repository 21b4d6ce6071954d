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

enum visibility {
    VISIBILITY_UNKNOWN,
    POLLS_HIDDEN,
    POLLS_VISIBLE
};

struct run_state {
    kymo_executor *executor;
    /* NULL while the loop's polls are not followed. */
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
static _Thread_local struct run_state current_run __attribute__((tls_model("initial-exec")));

/* This is not in polls.c, so that a static link cannot leave that file out. */
__attribute__((constructor)) static void on_load(void)
{
    int saved = errno;

    kymo_uv_find_polls();
    errno = saved;
}

/* A callback may poll the loop's descriptor, or even run the loop, but not at the same depth. */
static bool is_own_poll(int descriptor, uintptr_t events)
{
    uintptr_t error = current_run.frame - events - current_run.reach;
    bool is_outside_callbacks = current_run.reach != 0 ? error < FRAME_SLACK || -error < FRAME_SLACK
                                                       : current_run.scopes == 0;

    return is_outside_callbacks && descriptor == uv_backend_fd(current_run.loop);
}

static void note_probe(uintptr_t events)
{
    current_run.has_polled = true;
    /* A sanitizer may keep libuv's variables off the stack. */
    if (events > (uintptr_t)__builtin_frame_address(0) && events < current_run.frame)
        current_run.reach = current_run.frame - events;
}

bool kymo_uv_poll_begins(int descriptor, uintptr_t events, int timeout)
{
    if (current_run.loop == NULL || !is_own_poll(descriptor, events))
        return false;
    if (current_run.is_probe) {
        note_probe(events);
        return false;
    }
    /* A poll that cannot wait is the loop's overhead. */
    if (timeout != 0)
        kymo_on_idle(current_run.executor);
    else
        kymo_on_run_end(current_run.executor,
                        current_run.scopes != 0 ? current_run.task : UNNAMED_TASK);
    /* A name that was never left must not outlast its pass. */
    current_run.scopes = 0;
    return true;
}

void kymo_uv_poll_ends(void)
{
    /* kymo_uv_run has already counted the first pass. */
    if (current_run.has_polled)
        kymo_on_pass(current_run.executor);
    current_run.has_polled = true;
    kymo_on_switch(current_run.executor, UNNAMED_TASK);
}

static int run_from_frame(uv_loop_t *loop, uv_run_mode mode)
{
    current_run.frame = (uintptr_t)__builtin_frame_address(0);
    return uv_run(loop, mode);
}

/* Volatile, so that the probe and real loops go through the very same code. */
static __typeof__(run_from_frame) *const volatile run_loop = run_from_frame;

/* Runs one iteration of a trial loop. The program's link order decides if its poll comes here. */
static void *try_a_loop(void *result)
{
    uv_loop_t loop;
    uv_idle_t handle;

    if (uv_loop_init(&loop) != 0)
        return NULL;
    /* A closing handle keeps it alive for one iteration. */
    uv_idle_init(&loop, &handle);
    uv_close((uv_handle_t *)&handle, NULL);
    current_run = (struct run_state){.loop = &loop, .is_probe = true};
    run_loop(&loop, UV_RUN_NOWAIT);
    current_run.loop = NULL;
    uv_loop_close(&loop);
    *(struct run_state *)result = current_run;
    return NULL;
}

/*
 * Runs the trial on a thread of its own, with signals blocked. From libuv 1.45 a loop has an
 * io_uring, and the kernel interrupts the thread that made one some time after it is closed.
 */
static enum visibility probe(uintptr_t *reach)
{
    struct run_state trial = {0};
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
    return !trial.is_probe ? VISIBILITY_UNKNOWN : trial.has_polled ? POLLS_VISIBLE : POLLS_HIDDEN;
}

static void warn_once(enum visibility visibility)
{
    static bool has_warned;

    if (!__atomic_exchange_n(&has_warned, true, __ATOMIC_RELAXED))
        fprintf(stderr, "kymo: cannot see libuv's waits, so only named callbacks are timed: %s\n",
                visibility == POLLS_HIDDEN
                    ? "link -lkymo-uv into the program, before libc, or put it in LD_PRELOAD"
                    : "there is no descriptor, thread or memory left for a trial loop");
}

/* Threads that call at the same time each run the trial, and get the same result. */
static bool can_see_polls(uintptr_t *reach)
{
    static enum visibility known_visibility;
    static uintptr_t known_reach;
    /* Partner: the store below. */
    enum visibility visibility = __atomic_load_n(&known_visibility, __ATOMIC_ACQUIRE);

    *reach = __atomic_load_n(&known_reach, __ATOMIC_RELAXED);
    if (visibility == VISIBILITY_UNKNOWN) {
        int saved = errno;

        visibility = probe(reach);
        if (visibility != VISIBILITY_UNKNOWN) {
            __atomic_store_n(&known_reach, *reach, __ATOMIC_RELAXED);
            __atomic_store_n(&known_visibility, visibility, __ATOMIC_RELEASE);
        }
        if (visibility != POLLS_VISIBLE)
            warn_once(visibility);
        errno = saved;
    }
    return visibility == POLLS_VISIBLE;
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

/*
 * The reader of the report may never see standard error, so an empty run carries the warning too.
 */
static void mark_as_blind(kymo_executor *executor)
{
    uintptr_t task = task_of(kymo_node_open("(libuv's waits are not seen)"));

    kymo_on_switch(executor, task);
    kymo_on_run_end(executor, task);
}

static bool is_in_callback_of(const kymo_executor *executor)
{
    struct kymo_running_task running;

    return current_run.executor == executor ||
           (current_run.executor != NULL &&
            kymo_current_task(executor, &running, sizeof running) == 0);
}

int kymo_uv_run(kymo_executor *executor, uv_loop_t *loop, uv_run_mode mode)
{
    struct run_state outer = current_run;
    uintptr_t reach;

    if (executor == NULL || is_in_callback_of(executor)) {
        /* The whole nested loop is billed to the callback around it, if there is one. */
        current_run = (struct run_state){0};
    } else if (can_see_polls(&reach)) {
        current_run = (struct run_state){.executor = executor, .loop = loop, .reach = reach};
        kymo_on_pass(executor);
        kymo_on_switch(executor, UNNAMED_TASK);
    } else {
        current_run = (struct run_state){.executor = executor};
        mark_as_blind(executor);
    }

    int result = run_loop(loop, mode);

    kymo_on_idle(current_run.executor);
    current_run = outer;
    return result;
}

void kymo_uv_enter(kymo_node *node)
{
    if (current_run.executor == NULL || current_run.scopes++ != 0)
        return;
    current_run.task = task_of(node);
    /* Without polls to end it, one pass would take in every wait. */
    if (current_run.loop == NULL)
        kymo_on_pass(current_run.executor);
    kymo_on_switch(current_run.executor, current_run.task);
}

void kymo_uv_leave(void)
{
    if (current_run.scopes == 0 || --current_run.scopes != 0)
        return;
    if (current_run.loop != NULL)
        kymo_on_switch(current_run.executor, UNNAMED_TASK);
    else
        kymo_on_run_end(current_run.executor, current_run.task);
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
