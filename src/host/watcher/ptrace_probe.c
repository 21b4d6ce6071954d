/*
 * The tracer is a thread of its own. So the stop does not last until the next look, and the
 * tracer's end lets the thread go in whatever state, without reaping it. For the same reason it
 * asks whether the thread has stopped and does not wait: a wait would take a signal that was on its
 * way, which would be lost if kymo were killed just then.
 */
#include "host/watcher/probe.h"

#include "format/monotonic.h"

#include <elf.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <unistd.h>

#define FIRST_PAUSE_NS 20000
#define LAST_PAUSE_NS 500000
#define PATIENCE_NS 1000000000u
#define REGISTER_WORDS_MAX 40u

struct ptrace_probe {
    struct thread_id id;
    pthread_t tracer;
    atomic_bool is_unwanted;
    /* Stored after the copy. Partners: trace and ptrace_probe_take. */
    _Atomic enum probe_result result;
    struct thread_copy copy;
};

static bool await_stop(struct ptrace_probe *probe, siginfo_t *stop)
{
    uint64_t deadline_ns = monotonic_ns() + PATIENCE_NS;

    for (long pause_ns = FIRST_PAUSE_NS; ptrace(PTRACE_GETSIGINFO, probe->id.thread, 0, stop) != 0;
         pause_ns += pause_ns < LAST_PAUSE_NS ? pause_ns / 4 : 0) {
        if (errno != ESRCH || atomic_load(&probe->is_unwanted) || monotonic_ns() > deadline_ns)
            return false;
        nanosleep(&(struct timespec){0, pause_ns}, NULL);
    }
    return true;
}

static enum probe_result stop_and_copy(struct ptrace_probe *probe, int memory)
{
    pid_t thread = probe->id.thread;
    uint64_t words[REGISTER_WORDS_MAX];
    struct iovec registers = {words, sizeof words};
    siginfo_t stop;

    if (ptrace(PTRACE_SEIZE, thread, 0, 0) != 0)
        return errno == ESRCH ? PROBE_MISSED : PROBE_REFUSED;

    /* At the last moment, as a thread that has begun to wait could see EINTR. */
    bool is_stopped = find_resting_place(probe->id, &(struct resting_place){0}) == REST_IS_RUNNABLE
                          ? ptrace(PTRACE_INTERRUPT, thread, 0, 0) == 0 && await_stop(probe, &stop)
                          : ptrace(PTRACE_GETSIGINFO, thread, 0, &stop) == 0;

    if (!is_stopped)
        return PROBE_MISSED;

    bool is_taken = ptrace(PTRACE_GETREGSET, thread, (long)NT_PRSTATUS, &registers) == 0;

    if (is_taken) {
        take_registers(&probe->copy.registers, ORDER_OF_PTRACE, words, registers.iov_len / 8);
        copy_stack(&probe->copy, memory);
    }
    /* A signal that came first is handed on. The kernel itself goes on with a group's stop. */
    ptrace(PTRACE_DETACH, thread, 0,
           (long)(stop.si_code >> 8 == PTRACE_EVENT_STOP ? 0 : stop.si_signo));
    return is_taken ? PROBE_TAKEN : PROBE_MISSED;
}

static void *trace(void *argument)
{
    struct ptrace_probe *probe = argument;
    int memory = open_thread_file(probe->id, "mem");

    prctl(PR_SET_TIMERSLACK, 1ul);
    atomic_store(&probe->result, memory >= 0 ? stop_and_copy(probe, memory) : PROBE_MISSED);
    if (memory >= 0)
        close(memory);
    return NULL;
}

struct ptrace_probe *ptrace_probe_open(struct thread_id id)
{
    struct ptrace_probe *probe = allocate(1, sizeof *probe);
    sigset_t all;
    sigset_t before;

    probe->id = id;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);

    int error = pthread_create(&probe->tracer, NULL, trace, probe);

    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error == 0)
        return probe;
    free(probe);
    return NULL;
}

enum probe_result ptrace_probe_take(struct ptrace_probe *probe, struct thread_copy *copy)
{
    enum probe_result result = atomic_load(&probe->result);

    if (result == PROBE_TAKEN)
        *copy = probe->copy;
    return result;
}

void ptrace_probe_close(struct ptrace_probe *probe)
{
    if (probe == NULL)
        return;
    atomic_store(&probe->is_unwanted, true);
    pthread_join(probe->tracer, NULL);
    free(probe);
}
