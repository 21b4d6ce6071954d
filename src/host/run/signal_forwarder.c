/*
 * Forwards signals to a command that is kymo's child, from a thread that nothing else can block.
 *
 * A signal does not say whether it was sent to kymo alone, or to the command as well. So two small
 * witness processes report the signals that they get: one is in kymo's process group, and the other
 * is outside it, where only a signal to every process reaches. kymo holds each signal briefly, and
 * forwards it if neither witness got a copy.
 */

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

/* A supervisor that signals every process in turn reaches them all within this time. */
#define WINDOW_NS 100000000u

#define WITNESS_TIMEOUT_MS 1000
#define HELD_MAX 4096u
#define ANCESTORS_MAX 64

enum witness_place {
    IN_GROUP,
    OUTSIDE_GROUP,
    WITNESSES
};

/* Signals of one kind that a witness got. Until `until_ns`, they match those that kymo gets. */
struct signal_copies {
    uint64_t count;
    uint64_t until_ns;
};

struct witness {
    pid_t pid;
    /* -1 once the witness has exited. */
    int socket;
    struct signal_copies copies[KYMO_SIGNAL_KINDS];
};

struct held_signal {
    struct signalfd_siginfo info;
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
    /* A stop signal that is still to be obeyed. kymo stops only if the command does. */
    int stop_signal;
    /* `held` is a ring buffer, oldest first. */
    size_t first;
    size_t count;
    struct held_signal held[HELD_MAX];
};

static struct held_signal *held_at(struct forwarder *forwarder, size_t place)
{
    return &forwarder->held[(forwarder->first + place) % HELD_MAX];
}

static bool is_stop_signal(unsigned number)
{
    return number == SIGTSTP || number == SIGTTIN || number == SIGTTOU;
}

/* Real-time signals queue, so each copy matches one. Others merge, so a copy may match several. */
static void match_copy(struct signal_copies *copies, struct held_signal *held,
                       enum witness_place place)
{
    if (copies->count == 0 || held->was_witnessed[place])
        return;
    held->was_witnessed[place] = true;
    copies->count -= held->info.ssi_signo >= (unsigned)SIGRTMIN;
}

/* Reads the signals that a witness has reported. True if it has answered a query, or has exited. */
static bool read_witness(struct forwarder *forwarder, enum witness_place place)
{
    struct witness *witness = &forwarder->witnesses[place];
    bool has_answered = false;
    uint8_t kind;
    ssize_t size;

    while ((size = recv(witness->socket, &kind, 1, MSG_DONTWAIT)) > 0) {
        has_answered |= kind == 0;
        witness->copies[kind].count += kind != 0;
        witness->copies[kind].until_ns = monotonic_ns() + WINDOW_NS;
    }

    bool is_gone = size == 0 || errno != EAGAIN;

    for (size_t i = 0; i < forwarder->count; i++) {
        struct held_signal *held = held_at(forwarder, i);

        match_copy(&witness->copies[kymo_signal_kind(&held->info)], held, place);
    }
    if (witness->socket >= 0 && is_gone) {
        close(witness->socket);
        witness->socket = -1;
    }
    return has_answered || witness->socket < 0;
}

/* Waits for each witness to catch up, as on a busy machine it may be slow to report a signal. */
static void sync_witnesses(struct forwarder *forwarder)
{
    for (enum witness_place place = 0; place < WITNESSES; place++) {
        const struct witness *witness = &forwarder->witnesses[place];
        struct pollfd answer = {witness->socket, POLLIN, 0};

        /* The whole group may have been stopped, and only kymo continued. */
        if (witness->socket >= 0 && process_status(witness->pid).is_stopped)
            kill(witness->pid, SIGCONT);
        send(answer.fd, "?", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
        while (!read_witness(forwarder, place) && poll(&answer, 1, WITNESS_TIMEOUT_MS) > 0)
            continue;
    }
}

/*
 * True if the command or a descendant sent the signal, so that it was meant for the command's
 * parent. A signal to pid 1 is always meant for the container's own program.
 */
static bool is_for_parent(const struct forwarder *forwarder, const struct signalfd_siginfo *info)
{
    pid_t pid = (pid_t)info->ssi_pid;

    if (info->ssi_code > 0 || getpid() == 1)
        return false;
    for (int i = 0; i < ANCESTORS_MAX && pid > 1 && pid != forwarder->command; i++)
        pid = process_status(pid).parent;
    return pid == forwarder->command;
}

static void hold_signal(struct forwarder *forwarder, const struct signalfd_siginfo *info)
{
    unsigned number = info->ssi_signo;

    if (is_stop_signal(number) || number == SIGCONT)
        forwarder->stop_signal = number != SIGCONT ? (int)number : 0;
    /* As in the kernel, SIGCONT cancels a pending stop. */
    for (size_t i = 0; number == SIGCONT && i < forwarder->count; i++) {
        if (is_stop_signal(held_at(forwarder, i)->info.ssi_signo))
            held_at(forwarder, i)->was_witnessed[OUTSIDE_GROUP] = true;
    }
    /* A program that reads raw keys handles Ctrl-Z by stopping only itself. */
    if (number == SIGCHLD && info->ssi_code == CLD_STOPPED &&
        is_stop_signal((unsigned)info->ssi_status) && tcgetpgrp(STDERR_FILENO) == getpgrp())
        forwarder->stop_signal = info->ssi_status;
    /* The kernel sent these about kymo's own children and processor time. */
    if ((number == SIGCHLD || number == SIGXCPU) && info->ssi_code > 0)
        return;
    *held_at(forwarder, forwarder->count++) = (struct held_signal){
        *info, monotonic_ns() + WINDOW_NS, .is_for_parent = is_for_parent(forwarder, info)};
}

/* A witness's copies expire only after kymo has read its own signals, however late that is. */
static void read_signals(struct forwarder *forwarder)
{
    uint64_t now_ns = monotonic_ns();
    struct signalfd_siginfo info;

    while (forwarder->count < HELD_MAX && read(forwarder->signals, &info, sizeof info) > 0)
        hold_signal(forwarder, &info);
    for (enum witness_place place = 0; place < WITNESSES; place++) {
        struct signal_copies *copies = forwarder->witnesses[place].copies;

        read_witness(forwarder, place);
        for (unsigned kind = 0; kind < KYMO_SIGNAL_KINDS && forwarder->count < HELD_MAX; kind++)
            copies[kind].count = copies[kind].until_ns > now_ns ? copies[kind].count : 0;
    }
}

/* Returns the pid or negated group to pass to kill, or 0 to drop the signal. */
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

static void forward_due_signals(struct forwarder *forwarder, uint64_t due_ns)
{
    if (forwarder->count == 0 || held_at(forwarder, 0)->due_ns > due_ns)
        return;
    sync_witnesses(forwarder);
    for (; forwarder->count != 0 && held_at(forwarder, 0)->due_ns <= due_ns; forwarder->count--) {
        const struct held_signal *held = &forwarder->held[forwarder->first++ % HELD_MAX];
        pid_t receiver = find_receiver(forwarder, held);
        union sigval value;

        memcpy(&value, &held->info.ssi_ptr, sizeof value);
        if (receiver > 0 && held->info.ssi_code == SI_QUEUE)
            sigqueue(receiver, (int)held->info.ssi_signo, value);
        else if (receiver != 0)
            kill(receiver, (int)held->info.ssi_signo);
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
        const struct signal_copies *copies =
            &forwarder->witnesses[i % WITNESSES].copies[i / WITNESSES];

        until_ns = copies->count != 0 && copies->until_ns < until_ns ? copies->until_ns : until_ns;
    }
    poll(waits, COUNT_OF(waits),
         until_ns == UINT64_MAX
             ? -1
             : (int)(kymo_ticks_between(monotonic_ns(), until_ns) / 1000000) + 1);
}

/* Reaps orphans, but leaves the command a zombie so that its pid cannot be reused. */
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

static void *run_forwarder(void *context)
{
    struct forwarder *forwarder = context;

    while (!has_ended(forwarder)) {
        wait_for_signals(forwarder);
        read_signals(forwarder);
        forward_due_signals(forwarder, monotonic_ns());
        /* The shell takes the terminal back only when its own child has stopped. */
        if (forwarder->stop_signal != 0 && process_status(forwarder->command).is_stopped) {
            take_default_action(forwarder->stop_signal);
            forwarder->stop_signal = 0;
        }
    }
    /* The command may have signalled its parent just before it ended. */
    read_signals(forwarder);
    forward_due_signals(forwarder, UINT64_MAX);
    eventfd_write(forwarder->ended, 1);
    return NULL;
}

/* A witness gets the command's arguments, so that a pkill pattern that matches one matches both. */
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

        /* Once a witness has been reaped, its pid may belong to another process. */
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
    if (error == 0 &&
        (error = pthread_create(&forwarder->thread, NULL, run_forwarder, forwarder)) == 0)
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
