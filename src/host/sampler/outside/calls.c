/* Reads the system call that a thread is in, and tells whether it is its loop's wait. */
#include "host/sampler/outside/threads.h"

#include "format/monotonic.h"
#include "host/proc/descriptors.h"
#include "host/proc/processes.h"
#include "host/proc/sockets.h"
#include "host/util/time_range.h"

#include <linux/io_uring.h>
#include <linux/kcmp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Newer architectures have only the later form of each. */
#ifndef SYS_poll
#define SYS_epoll_wait SYS_epoll_pwait
/* No call has this number. It tells the function from ppoll, whose timeout is a structure. */
#define SYS_poll 1068
#define SYS_select SYS_pselect6
#endif

/* A function's entry and its system call are at most this far apart in the stack. */
#define WRAPPER_BYTES 160u
#define LISTED_MAX 1024u

/* A server may have a million descriptors, so listing them gets this part of the time. */
#define LISTING_PARTS 200u

/* A server opens its listeners early. */
#define DESCRIPTORS_SEARCHED 128
#define SHUTDOWN_NS UINT64_C(5000000000)

static const struct {
    const char *function;
    long call;
    unsigned kind;
} calls[] = {
    {"epoll_wait", SYS_epoll_wait, KYMO_EPOLL},
    {"epoll_pwait", SYS_epoll_pwait, KYMO_EPOLL},
    {"epoll_pwait2", SYS_epoll_pwait2, KYMO_EPOLL},
    {"poll", SYS_poll, KYMO_POLL},
    {"ppoll", SYS_ppoll, KYMO_POLL},
    {"select", SYS_select, KYMO_SELECT},
    {"pselect", SYS_pselect6, KYMO_SELECT},
    {"__poll_chk", SYS_poll, KYMO_POLL},
    {"__io_uring_get_cqe", SYS_io_uring_enter, KYMO_RING},
    {"io_uring_submit_and_wait", SYS_io_uring_enter, KYMO_RING},
    {"io_uring_submit_and_wait_timeout", SYS_io_uring_enter, KYMO_RING},
    {"io_uring_wait_cqe_timeout", SYS_io_uring_enter, KYMO_RING},
    {"io_uring_wait_cqes", SYS_io_uring_enter, KYMO_RING},
};

const char *wait_function(size_t index)
{
    return index < COUNT_OF(calls) ? calls[index].function : NULL;
}

long call_of_function(const char *name)
{
    for (size_t i = 0; name != NULL && i < COUNT_OF(calls); i++) {
        if (strcmp(name, calls[i].function) == 0)
            return calls[i].call;
    }
    return NO_CALL;
}

unsigned kind_of_call(long call)
{
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (calls[i].call == call)
            return calls[i].kind;
    }
    return call == SYS_futex                                      ? KYMO_PARK
           : call == SYS_nanosleep || call == SYS_clock_nanosleep ? KYMO_NAP
                                                                  : OTHER_CALL;
}

/* Gives the first descriptor of a list from `*next` on, or a negative one past the last. */
static int next_listed(struct remote_memory *memory, const struct kernel_entry *entry,
                       uint32_t *next)
{
    bool is_poll = kind_of_call(entry->call) == KYMO_POLL;
    const uint64_t *arguments = entry->arguments;

    while (*next < earlier_of((uint32_t)arguments[is_poll], LISTED_MAX)) {
        uint32_t i = (*next)++;
        int descriptor =
            is_poll ? (int)remote_u32(memory, arguments[0] + i * sizeof(struct pollfd)) : (int)i;

        if (is_poll ? descriptor >= 0
                    : ((remote_word(memory, arguments[1] + i / 64 * UINT64_C(8)) |
                        remote_word(memory, arguments[2] + i / 64 * UINT64_C(8))) >>
                           i % 64 &
                       1) != 0)
            return descriptor;
    }
    return KYMO_NO_DESCRIPTOR;
}

struct seen_wait decode_call(struct observer *observer, const struct kernel_entry *entry)
{
    const uint64_t *arguments = entry->arguments;
    struct seen_wait wait = {kind_of_call(entry->call), (int)arguments[0], .may_block = true,
                             .depth = entry->stack_pointer};

    if (wait.kind == KYMO_RING && (arguments[2] == 0 || !(arguments[3] & IORING_ENTER_GETEVENTS)))
        wait.kind = OTHER_CALL;
    /* A ring that is registered has an index in place of its descriptor. */
    if (wait.kind == KYMO_RING && (arguments[3] & IORING_ENTER_REGISTERED_RING) != 0) {
        list_sets(observer);
        for (size_t i = observer->sets.count; i-- > 0;) {
            if (observer->sets.items[i].kind == KYMO_RING)
                wait.descriptor = observer->sets.items[i].descriptor;
        }
    }
    if (wait.kind == KYMO_POLL || wait.kind == KYMO_SELECT) {
        struct remote_memory *memory = memory_of(observer);
        uint32_t next = 0;

        wait.list = arguments[wait.kind == KYMO_SELECT];
        wait.descriptor = next_listed(memory, entry, &next);
        wait.has_several = next_listed(memory, entry, &next) >= 0;
        /* The C library's select makes this call too, but with no mask. */
        wait.awaits_signals = entry->call == SYS_pselect6 && arguments[5] != 0;
        wait.kind = wait.list == 0 && wait.descriptor < 0 ? KYMO_NAP : wait.kind;
    }
    return wait;
}

static bool read_file(struct observed_thread *thread, size_t index, char *text, size_t room)
{
    int file = thread->files[index] >= 0
                   ? thread->files[index]
                   : open_thread_file(thread->id, index == 0 ? "syscall" : "schedstat");
    ssize_t size = pread(file, text, room - 1, 0);

    text[size > 0 ? size : 0] = '\0';
    if (has_loop(thread))
        thread->files[index] = file;
    else if (file >= 0)
        close(file);
    return size > 0;
}

bool read_thread(struct observer *observer, struct observed_thread *thread)
{
    struct kernel_entry entry;
    char text[256];

    read_file(thread, 1, text, sizeof text);

    struct schedule schedule = parse_schedule(text);

    /* A kernel that keeps no counts gives zeros. */
    thread->has_run = thread->is_running || thread->is_unread || schedule.turns == 0 ||
                      schedule.turns != thread->schedule.turns ||
                      schedule.running_ns != thread->schedule.running_ns;
    thread->awake_ns = !thread->is_running && schedule.turns == thread->schedule.turns + 1
                           ? schedule.running_ns - thread->schedule.running_ns
                           : 0;
    thread->schedule = schedule;
    thread->is_unread = false;
    thread->looked_ns = monotonic_ns();
    if (!thread->has_run)
        return true;
    thread->moved_ns = thread->looked_ns;
    read_file(thread, 0, text, sizeof text);

    enum entry_result result = parse_kernel_entry(text, &entry);

    thread->is_running = result == ENTRY_IS_RUNNABLE;
    /* After a stop, a wait with a timeout goes on under another number. */
    if (entry.call == SYS_restart_syscall)
        entry.call = entry.pc == thread->entry.pc ? thread->entry.call : NO_CALL;
    if (result == ENTRY_FOUND)
        thread->entry = entry;
    thread->call = result == ENTRY_FOUND ? decode_call(observer, &entry)
                                         : (struct seen_wait){.kind = OTHER_CALL};
    return result != ENTRY_HIDDEN;
}

static bool is_unserved(const struct observer *observer, int descriptor)
{
    for (size_t i = 0; i < observer->unserved.count; i++) {
        if (observer->unserved.items[i].descriptor == descriptor)
            return true;
    }
    return false;
}

bool is_own_wait(struct observer *observer, const struct observed_thread *thread,
                 const struct seen_wait *wait)
{
    const struct seen_wait *own = &thread->own;
    uint32_t next = 0;

    if (wait->kind > KYMO_SELECT)
        return false;
    if (is_set_wait(own) && is_set_wait(wait))
        return own->descriptor == wait->descriptor ||
               (own->depth == 0 && is_unserved(observer, wait->descriptor));
    /* A loop may be embedded in another, which polls its descriptor. */
    if (is_set_wait(own)) {
        for (int listed; (listed = next_listed(memory_of(observer), &thread->entry, &next)) >= 0;) {
            if (listed == own->descriptor || (own->depth == 0 && is_unserved(observer, listed)))
                return true;
        }
        return false;
    }
    /* A list has no identity. Its place or its first descriptor stands for one. */
    if (is_set_wait(wait) || own->depth == 0)
        return !is_set_wait(wait) && is_loop_wait(observer, thread, wait);
    return own->list == wait->list || own->descriptor == wait->descriptor ||
           own->depth == wait->depth ||
           (wait->has_several && wait->depth - own->depth + WRAPPER_BYTES <= 2 * WRAPPER_BYTES);
}

static bool is_listener(struct observer *observer, uint64_t inode)
{
    uint64_t start_ns = monotonic_ns();

    if (id_map_get(&observer->listeners, inode) == NO_INDEX &&
        start_ns >= observer->listeners_listed_ns) {
        id_map_free(&observer->listeners);
        observer->listeners = list_listeners(observer->watch->local_pid);
        observer->listeners_listed_ns = start_ns + LISTING_PARTS * (monotonic_ns() - start_ns);
    }
    return id_map_get(&observer->listeners, inode) != NO_INDEX;
}

bool is_loop_wait(struct observer *observer, const struct observed_thread *thread,
                  const struct seen_wait *wait)
{
    if (wait->kind > KYMO_SELECT || wait->descriptor < 0)
        return false;
    if (is_set_wait(wait) || wait->has_several)
        return true;

    uint64_t inode = read_descriptor(thread->id.thread, wait->descriptor).socket_inode;

    /* A shell or make also rests where it waits for its children. */
    return inode != 0 ? is_listener(observer, inode)
                      : !wait->awaits_signals && is_main_thread(thread);
}

unsigned kind_of_descriptor(pid_t thread, int descriptor)
{
    const struct descriptor_link link = read_descriptor(thread, descriptor);

    return strcmp(link.target, "anon_inode:[eventpoll]") == 0  ? KYMO_EPOLL
           : strcmp(link.target, "anon_inode:[io_uring]") == 0 ? KYMO_RING
                                                               : OTHER_CALL;
}

/* A child that saves a snapshot has its parent's epoll, and a stack from inside its loop. */
static bool is_inherited(pid_t pid, pid_t parent, struct kernel_set set)
{
    return kind_of_descriptor(parent, set.descriptor) == set.kind &&
           syscall(SYS_kcmp, pid, parent, KCMP_FILE, set.descriptor, set.descriptor) <= 0;
}

void list_sets(struct observer *observer)
{
    pid_t pid = observer->watch->local_pid;
    uint64_t start_ns = monotonic_ns();

    if (start_ns < observer->sets_listed_ns)
        return;

    pid_t parent = observer->watch->slot.is_fork ? process_status(pid).parent : 0;
    pid_list descriptors = list_proc_numbers(pid, "fd");

    observer->sets.count = 0;
    for (size_t i = 0; i < descriptors.count; i++) {
        struct kernel_set set = {kind_of_descriptor(pid, descriptors.items[i]),
                                 descriptors.items[i]};

        if (set.kind != OTHER_CALL && !is_inherited(pid, parent, set))
            *LIST_ADD(observer->sets) = set;
    }
    free(descriptors.items);
    observer->sets_listed_ns = start_ns + LISTING_PARTS * (monotonic_ns() - start_ns);
}

uint64_t count_completions(const struct observed_thread *thread)
{
    char name[32];

    snprintf(name, sizeof name, "fdinfo/%d", thread->own.descriptor);

    char *text = read_proc(thread->id.thread, name);
    const char *line = strstr(text, "\nCqHead:");
    /* Linux shows this from 5.16 on, and not while the ring is locked. */
    uint64_t count = line != NULL ? strtoull(line + strlen("\nCqHead:"), NULL, 10) : UINT64_MAX;

    free(text);
    return count;
}

void find_listener(struct observer *observer)
{
    pid_t pid = observer->watch->local_pid;

    for (int i = 0; i < DESCRIPTORS_SEARCHED; i++) {
        uint64_t inode = read_descriptor(pid, i).socket_inode;

        if (inode != 0 && is_listener(observer, inode)) {
            observer->listener = i;
            observer->listener_inode = inode;
            return;
        }
    }
}

bool is_shutting_down(struct observer *observer)
{
    if (observer->listener_inode != 0 &&
        read_descriptor(observer->watch->local_pid, observer->listener).socket_inode !=
            observer->listener_inode) {
        observer->listener_inode = 0;
        observer->closed_ns = monotonic_ns();
    }
    return observer->closed_ns != 0 && monotonic_ns() - observer->closed_ns < SHUTDOWN_NS;
}
