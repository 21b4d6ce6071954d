/* Starting and stopping the record server. */
#include "server.h"

#include "core/recorder.h"
#include "format/environment.h"
#include "lock.h"
#include "safe_text.h"
#include "server_address.h"
#include "server_last_thread.h"
#include "server_loop.h"

#include <kymo/kymo.h>

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define DEFAULT_ADDRESS "127.0.0.1:1234"

/* After daemon(), the parent holds its port for a moment more. */
#define PARENT_WAIT_NS (2000 * KYMO_MS)
#define PARENT_POLL_NS (5 * KYMO_MS)

/*
 * This limit matters only if the server cannot run, as when it needs a lock that the caller holds.
 */
#define STOP_WAIT_NS (2 * KYMO_DRAIN_NS)
#define STOP_POLL_NS (KYMO_MS / 5)

static uint32_t server_lock;

/* Changes under that lock, which is never held while waiting. */
static struct {
    /* The pid that has the server, from the start of its thread to the end. Otherwise zero. */
    pid_t process;
    /* Set once it listens, and can be woken. A child keeps its parent's port here. */
    pid_t thread;
    uint16_t port;
    struct kymo_end_request end;
} server;

/* This is on the starting thread's stack, so the server may use it only until it posts `done`. */
struct launch {
    union kymo_address address;
    bool is_parents_port;
    sem_t done;
    int result;
    const char *error_detail;
    pid_t thread;
};

static int listen_when_free(struct launch *launch)
{
    uint64_t deadline_ns = monotonic_ns() + PARENT_WAIT_NS;
    int listener;

    while ((listener = kymo_listen_at(&launch->address)) == -EADDRINUSE &&
           launch->is_parents_port && monotonic_ns() < deadline_ns)
        kymo_pause_ns(PARENT_POLL_NS);
    return listener;
}

static void release_claim(void)
{
    uint64_t signals = kymo_lock_word(&server_lock);

    server.process = server.thread = server.port = 0;
    kymo_unlock_word(&server_lock, signals);
}

static void *run_server(void *argument)
{
    struct launch *launch = argument;
    int result = kymo_unshare_descriptors();

    prctl(PR_SET_NAME, "kymo-server");
    /* With a real-time starter's priority, a greedy client could starve the program. */
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    if (result != 0)
        launch->error_detail = "neither close_range nor unshare is allowed: ";

    int wakes = result == 0 ? kymo_open_wakes() : result;
    int listener = wakes >= 0 ? listen_when_free(launch) : wakes;

    launch->result = listener < 0 ? listener : 0;
    launch->thread = (pid_t)syscall(SYS_gettid);
    if (listener >= 0) {
        uint64_t signals = kymo_lock_word(&server_lock);

        server.thread = launch->thread;
        server.port = kymo_address_port(&launch->address);
        kymo_unlock_word(&server_lock, signals);
    }
    sem_post(&launch->done);
    if (listener >= 0) {
        kymo_serve(listener, wakes, &server.end);
        release_claim();
    }
    return NULL;
}

/*
 * Waits for the server's thread to end. If it were the last thread, exit handlers would run on it,
 * without the program's descriptors.
 */
static void await_end_of(pid_t thread, uint64_t deadline_ns)
{
    while (kymo_thread_exists(thread) && monotonic_ns() < deadline_ns)
        kymo_pause_ns(STOP_POLL_NS);
}

static bool claim(struct launch *launch)
{
    uint64_t signals = kymo_lock_word(&server_lock);
    bool is_free = server.process != getpid();

    if (is_free) {
        launch->is_parents_port =
            server.port != 0 && server.port == kymo_address_port(&launch->address);
        server.process = getpid();
        server.thread = server.port = 0;
        server.end = (struct kymo_end_request){0};
    }
    kymo_unlock_word(&server_lock, signals);
    return is_free;
}

static int launch_thread(struct launch *launch)
{
    int cancel_state;

    /* A child's region has no file and no identity until its first hook. */
    kymo_port_first_hook();
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    sem_init(&launch->done, 0, 0);

    int result = kymo_spawn_thread(run_server, launch);

    if (result == 0) {
        while (sem_wait(&launch->done) != 0)
            continue;
        result = launch->result;
        if (result != 0)
            await_end_of(launch->thread, monotonic_ns() + STOP_WAIT_NS);
    }
    if (result == 0)
        kymo_exit_with_last_thread(launch->thread);
    else
        release_claim();
    sem_destroy(&launch->done);
    pthread_setcancelstate(cancel_state, NULL);
    return result;
}

/* `origin` is what the messages call the address. */
static int start(const char *address, const char *origin, bool tells_chosen_port)
{
    struct launch launch = {.error_detail = ""};
    kymo_port_hold hold;

    if (!kymo_parse_address(address, &launch.address)) {
        fprintf(stderr, "kymo: %s is \"%.60s\"; it must be " KYMO_ADDRESS_FORMS "\n", origin,
                address);
        return -EINVAL;
    }
    /* A child of _Fork takes up its recording at its first lock. */
    kymo_port_lock(&hold);
    kymo_port_unlock(&hold);
    if (kymo_running() == NULL)
        return -ENODATA;
    if (!claim(&launch))
        return -EALREADY;

    bool chooses_port = kymo_address_port(&launch.address) == 0;
    int result = launch_thread(&launch);

    if (result != 0)
        fprintf(stderr, "kymo: %s is \"%.60s\"; cannot listen there: %s%s\n", origin, address,
                launch.error_detail, kymo_error_text(-result));
    else if (chooses_port && tells_chosen_port)
        fprintf(stderr, "kymo: listening on port %u\n", kymo_address_port(&launch.address));
    return result;
}

int kymo_server_start(const char *address)
{
    int saved_errno = errno;
    int result = start(address != NULL ? address : DEFAULT_ADDRESS, "the server's address", false);

    errno = saved_errno;
    return result;
}

int kymo_serve_as_environment_says(void)
{
    const char *address = secure_getenv(KYMO_LISTEN_VARIABLE);
    int result =
        address != NULL && address[0] != '\0' ? start(address, KYMO_LISTEN_VARIABLE, true) : 0;

    if (result != 0)
        kymo_stop();
    return result;
}

/* Returns the thread, and its port. */
static pid_t find_server(int *port)
{
    uint64_t signals = kymo_lock_word(&server_lock);
    pid_t thread = server.process == getpid() ? server.thread : 0;

    *port = thread != 0 ? server.port : 0;
    kymo_unlock_word(&server_lock, signals);
    return thread;
}

pid_t kymo_server_thread(void)
{
    return find_server(&(int){0});
}

int kymo_server_port(void)
{
    int port;

    find_server(&port);
    return port;
}

void kymo_end_server(enum kymo_ending ending)
{
    int saved_errno = errno;
    uint64_t signals = kymo_lock_word(&server_lock);
    pid_t thread = server.process == getpid() ? server.thread : 0;

    if (server.process == getpid() && !server.end.is_made) {
        server.end.ending = ending;
        /* Partner: kymo_serve. A thread that is still starting sees this before it first waits. */
        kymo_store_release(&server.end.is_made, 1);
    }
    /* Under the lock, so that the id cannot have passed to another thread. */
    if (thread != 0)
        kymo_wake_thread(thread);
    kymo_unlock_word(&server_lock, signals);
    if (thread != 0)
        await_end_of(thread, monotonic_ns() + STOP_WAIT_NS);
    errno = saved_errno;
}

void kymo_server_stop(void)
{
    kymo_end_server(KYMO_ENDING_SAVED);
}

void kymo_forget_server(void)
{
    server_lock = 0;
    server.process = 0;
}
