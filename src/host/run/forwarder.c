#include "host/run/forwarder.h"

#include "format/monotonic.h"
#include "format/region_read.h"
#include "format/witness.h"
#include "host/proc/processes.h"
#include "host/run/launch.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* A supervisor that signals every process goes from one to the next within this time. */
#define WINDOW_NS 100000000u

#define WITNESS_PATIENCE_MS 1000
#define HELD_MAX 4096u
#define ANCESTORS_MAX 64

enum witness_place {
    IN_GROUP,
    OUTSIDE_GROUP,
    WITNESSES
};

/* Signals of one kind that a witness got, which count for those that kymo gets until that time. */
struct cover {
    uint64_t count;
    uint64_t until_ns;
};

struct witness {
    pid_t pid;
    /* -1 once it has gone. */
    int socket;
    struct cover covers[KYMO_SIGNAL_KINDS];
};

struct held_signal {
    struct signalfd_siginfo details;
    uint64_t due_ns;
    bool is_for_parent;
    bool was_witnessed[WITNESSES];
};

struct forwarder {
    pid_t command;
    int signals;
    int ended;
    pthread_t thread;
    struct witness witnesses[WITNESSES];
    /* A signal that asked both to stop, which kymo obeys only if the command does. */
    int stop_signal;
    /* A queue, oldest first. */
    size_t first;
    size_t count;
    struct held_signal held[HELD_MAX];
};

static struct held_signal *held_at(struct forwarder *forwarder, size_t place)
{
    return &forwarder->held[(forwarder->first + place) % HELD_MAX];
}

static bool is_stop(unsigned number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Real-time signals queue, so they pair off. Others merge, so one may stand for several. */
static void apply_cover(struct cover *cover, struct held_signal *held, enum witness_place place)
{
    if (cover->count == 0 || held->was_witnessed[place])
        return;
    held->was_witnessed[place] = true;
    cover->count -= held->details.ssi_signo >= (unsigned)SIGRTMIN;
}

/* Returns whether the witness has answered. */
static bool hear_witness(struct forwarder *forwarder, enum witness_place place)
{
    struct witness *witness = &forwarder->witnesses[place];
    bool has_answered = false;
    uint8_t kind;
    ssize_t size;

    while ((size = recv(witness->socket, &kind, 1, MSG_DONTWAIT)) > 0) {
        has_answered |= kind == 0;
        witness->covers[kind].count += kind != 0;
        witness->covers[kind].until_ns = monotonic_ns() + WINDOW_NS;
    }

    bool is_gone = size == 0 || errno != EAGAIN;

    for (size_t i = 0; i < forwarder->count; i++) {
        struct held_signal *held = held_at(forwarder, i);

        apply_cover(&witness->covers[kymo_signal_kind(&held->details)], held, place);
    }
    if (witness->socket >= 0 && is_gone) {
        close(witness->socket);
        witness->socket = -1;
    }
    return has_answered || witness->socket < 0;
}

/* On a busy machine, a witness may have a signal that it has not yet had the time to tell of. */
static void question_witnesses(struct forwarder *forwarder)
{
    for (enum witness_place place = 0; place < WITNESSES; place++) {
        const struct witness *witness = &forwarder->witnesses[place];
        struct pollfd answer = {witness->socket, POLLIN, 0};

        /* The whole group may have been stopped, and only kymo told to go on. */
        if (witness->socket >= 0 && process_status(witness->pid).is_stopped)
            kill(witness->pid, SIGCONT);
        send(answer.fd, "?", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        while (!hear_witness(forwarder, place) && poll(&answer, 1, WITNESS_PATIENCE_MS) > 0)
            continue;
    }
}

/* Whoever signals pid 1 means the container's own program. */
static bool is_for_parent(const struct forwarder *forwarder, const struct signalfd_siginfo *details)
{
    pid_t pid = (pid_t)details->ssi_pid;

    if (details->ssi_code > 0 || getpid() == 1)
        return false;
    for (int i = 0; i < ANCESTORS_MAX && pid > 1 && pid != forwarder->command; i++)
        pid = process_status(pid).parent;
    return pid == forwarder->command;
}

static void hold(struct forwarder *forwarder, const struct signalfd_siginfo *details)
{
    unsigned number = details->ssi_signo;

    if (is_stop(number) || number == SIGCONT)
        forwarder->stop_signal = number != SIGCONT ? (int)number : 0;
    /* As in the kernel, going on cancels a stop that is still to come. */
    for (size_t i = 0; number == SIGCONT && i < forwarder->count; i++) {
        if (is_stop(held_at(forwarder, i)->details.ssi_signo))
            held_at(forwarder, i)->was_witnessed[OUTSIDE_GROUP] = true;
    }
    /* A program that reads its keys itself stops only itself on Ctrl-Z. */
    if (number == SIGCHLD && details->ssi_code == CLD_STOPPED &&
        is_stop((unsigned)details->ssi_status) && tcgetpgrp(STDERR_FILENO) == getpgrp())
        forwarder->stop_signal = details->ssi_status;
    /* These are the kernel's news of kymo's own children and processor time. */
    if ((number == SIGCHLD || number == SIGXCPU) && details->ssi_code > 0)
        return;
    *held_at(forwarder, forwarder->count++) = (struct held_signal){
        *details, monotonic_ns() + WINDOW_NS, .is_for_parent = is_for_parent(forwarder, details)};
}

/* A witness's word lapses only after kymo has looked for the same signal, however late that is. */
static void take_signals(struct forwarder *forwarder)
{
    uint64_t now_ns = monotonic_ns();
    struct signalfd_siginfo details;

    while (forwarder->count < HELD_MAX && read(forwarder->signals, &details, sizeof details) > 0)
        hold(forwarder, &details);
    for (enum witness_place place = 0; place < WITNESSES; place++) {
        struct cover *covers = forwarder->witnesses[place].covers;

        hear_witness(forwarder, place);
        for (unsigned kind = 0; kind < KYMO_SIGNAL_KINDS && forwarder->count < HELD_MAX; kind++)
            covers[kind].count = covers[kind].until_ns > now_ns ? covers[kind].count : 0;
    }
}

/* As kill takes it, or 0 for nobody. */
static pid_t find_receiver(const struct forwarder *forwarder, const struct held_signal *held)
{
    if (held->was_witnessed[OUTSIDE_GROUP])
        return 0;
    /* Without kymo, a command that led the group could not have left it. */
    if (held->was_witnessed[IN_GROUP])
        return getpgrp() == getpid() && getpgid(forwarder->command) == forwarder->command
                   ? -forwarder->command
                   : 0;
    return held->is_for_parent ? getppid() : forwarder->command;
}

static void pass_on(struct forwarder *forwarder, uint64_t due_ns)
{
    if (forwarder->count == 0 || held_at(forwarder, 0)->due_ns > due_ns)
        return;
    question_witnesses(forwarder);
    for (; forwarder->count != 0 && held_at(forwarder, 0)->due_ns <= due_ns; forwarder->count--) {
        const struct held_signal *held = &forwarder->held[forwarder->first++ % HELD_MAX];
        pid_t receiver = find_receiver(forwarder, held);
        union sigval value;

        memcpy(&value, &held->details.ssi_ptr, sizeof value);
        if (receiver > 0 && held->details.ssi_code == SI_QUEUE)
            sigqueue(receiver, (int)held->details.ssi_signo, value);
        else if (receiver != 0)
            kill(receiver, (int)held->details.ssi_signo);
    }
}

static void wait_for_signals(const struct forwarder *forwarder)
{
    struct pollfd waits[] = {{forwarder->count < HELD_MAX ? forwarder->signals : -1, POLLIN, 0},
                             {forwarder->witnesses[IN_GROUP].socket, POLLIN, 0},
                             {forwarder->witnesses[OUTSIDE_GROUP].socket, POLLIN, 0}};
    uint64_t until_ns =
        forwarder->count != 0 ? forwarder->held[forwarder->first % HELD_MAX].due_ns : UINT64_MAX;

    for (unsigned i = 0; i < WITNESSES * KYMO_SIGNAL_KINDS; i++) {
        const struct cover *cover = &forwarder->witnesses[i % WITNESSES].covers[i / WITNESSES];

        until_ns = cover->count != 0 && cover->until_ns < until_ns ? cover->until_ns : until_ns;
    }
    poll(waits, COUNT_OF(waits),
         until_ns == UINT64_MAX
             ? -1
             : (int)(kymo_ticks_between(monotonic_ns(), until_ns) / 1000000) + 1);
}

/* The command stays a zombie, so that its pid is nobody else's. Any orphans are reaped. */
static bool has_ended(const struct forwarder *forwarder)
{
    siginfo_t end = {0};

    while (waitid(P_ALL, 0, &end, WEXITED | WNOHANG | WNOWAIT) == 0) {
        if (end.si_pid == 0 || end.si_pid == forwarder->command)
            return end.si_pid != 0;
        waitpid(end.si_pid, NULL, 0);
        end.si_pid = 0;
    }
    return true;
}

static void *forward(void *context)
{
    struct forwarder *forwarder = context;

    while (!has_ended(forwarder)) {
        wait_for_signals(forwarder);
        take_signals(forwarder);
        pass_on(forwarder, monotonic_ns());
        /* The shell takes the terminal back only when its own child has stopped. */
        if (forwarder->stop_signal != 0 && process_status(forwarder->command).is_stopped) {
            take_default_action(forwarder->stop_signal);
            forwarder->stop_signal = 0;
        }
    }
    /* Its last act may have been a signal to its parent. */
    take_signals(forwarder);
    pass_on(forwarder, UINT64_MAX);
    eventfd_write(forwarder->ended, 1);
    return NULL;
}

/* Its arguments end with the command's, so that a pattern which finds the command finds it too. */
static int start_witness(struct witness *witness, char *const *arguments, const char *path,
                         enum witness_place place)
{
    LIST(char *) words = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return errno;
    for (*LIST_ADD(words) = basename(path); *arguments != NULL; arguments++)
        *LIST_ADD(words) = *arguments;
    *LIST_ADD(words) = NULL;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_addclose(&actions, STDERR_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, place == OUTSIDE_GROUP ? POSIX_SPAWN_SETPGROUP : 0);

    int error =
        posix_spawn(&witness->pid, path, &actions, &attributes, words.items, (char *[]){NULL});

    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(words.items);
    close(ends[1]);
    witness->socket = ends[0];
    return error;
}

static void free_forwarder(struct forwarder *forwarder)
{
    for (enum witness_place place = 0; place < WITNESSES; place++) {
        const struct witness *witness = &forwarder->witnesses[place];

        /* Only a child that is still there has that pid for certain. */
        if (witness->pid > 0 && waitpid(witness->pid, NULL, WNOHANG) == 0 &&
            kill(witness->pid, SIGKILL) == 0)
            waitpid(witness->pid, NULL, 0);
        close(witness->socket);
    }
    close(forwarder->signals);
    close(forwarder->ended);
    free(forwarder);
}

struct forwarder *forwarder_open(pid_t command, char *const *arguments, const char *witness,
                                 struct diagnostics *diagnostics)
{
    struct forwarder *forwarder = allocate(1, sizeof *forwarder);
    sigset_t all;

    sigfillset(&all);
    forwarder->command = command;
    forwarder->witnesses[IN_GROUP].socket = forwarder->witnesses[OUTSIDE_GROUP].socket = -1;
    forwarder->signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);
    forwarder->ended = eventfd(0, EFD_CLOEXEC);

    int error = forwarder->signals < 0 || forwarder->ended < 0 ? errno : 0;

    for (enum witness_place place = 0; place < WITNESSES && error == 0; place++)
        error = start_witness(&forwarder->witnesses[place], arguments, witness, place);
    if (error == 0 && (error = pthread_create(&forwarder->thread, NULL, forward, forwarder)) == 0)
        return forwarder;
    fail_with(diagnostics, "cannot pass signals on, which takes a thread and %s: %s", witness,
              strerror(error));
    free_forwarder(forwarder);
    return NULL;
}

int forwarder_descriptor(const struct forwarder *forwarder)
{
    return forwarder->ended;
}

int forwarder_close(struct forwarder *forwarder)
{
    int status = 0;

    pthread_join(forwarder->thread, NULL);
    waitpid(forwarder->command, &status, 0);
    free_forwarder(forwarder);
    return status;
}
