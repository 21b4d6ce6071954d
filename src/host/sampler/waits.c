/* Finds what a blocked thread is waiting for, from the arguments of its system call. */
#include "host/sampler/stall_sampler.h"

#include "host/proc/descriptors.h"
#include "host/proc/processes.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <limits.h>
#include <linux/futex.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Of the descriptors of one poll, so many are looked at. */
#define DESCRIPTORS_MAX 8u
#define SELECTED_MAX 1024u

/* In glibc's locks: how far the owner's id is after the word that a waiter sleeps on. */
#define OWNER_AFTER_MUTEX 8u
#define WRITER_AFTER_PHASE 16u
#define WRITER_AFTER_WRITERS 12u
#define USERS_AFTER_MUTEX 12u
#define MUTEX_IS_CONTENDED 2u
#define RWLOCK_IS_CONTENDED 3u

/* A thread of musl begins with its own address, and has the word that a joiner sleeps on here. */
#ifdef __x86_64__
#define STATE_IN_MUSL 0x38u
#else
#define STATE_IN_MUSL 0x28u
#endif

struct blocked_call {
    struct sampled_process *process;
    struct remote_memory *memory;
    struct thread_id id;
    const uint64_t *arguments;
    /* The thread that is waited for, by its id in the process's own namespace. */
    uint32_t other;
    struct internet_socket socket;
};

static struct wait on_descriptor(struct blocked_call *call)
{
    return describe_descriptor(call->id, (int)call->arguments[0], &call->socket);
}

static struct wait on_path(struct blocked_call *call, int folder, uint64_t address)
{
    char *path = remote_text(call->memory, address, PATH_MAX);
    char *link = folder == AT_FDCWD ? format_text("/proc/%d/cwd", call->id.thread)
                                    : format_text("/proc/%d/fd/%d", call->id.thread, folder);
    char start[PATH_MAX] = "";
    bool is_relative = path[0] != '/' && readlink(link, start, sizeof start - 1) > 0;
    struct wait wait = {
        WAIT_FILE,
        .name = format_text("%s%s%s", start,
                            is_relative && start[1] != '\0' && path[0] != '\0' ? "/" : "", path)};

    free(link);
    free(path);
    return wait;
}

static struct wait on_first_path(struct blocked_call *call)
{
    return on_path(call, AT_FDCWD, call->arguments[0]);
}

static struct wait on_path_in_folder(struct blocked_call *call)
{
    return on_path(call, (int)call->arguments[0], call->arguments[1]);
}

static struct wait on_timer(struct blocked_call *call)
{
    (void)call;
    return (struct wait){.kind = WAIT_TIMER};
}

static struct wait on_child(struct blocked_call *call, int64_t own_id)
{
    struct wait wait = describe_child(call->id, own_id > 0 ? (uint64_t)own_id : 0);

    wait.kind = WAIT_PROCESS;
    return wait;
}

static struct wait on_wait4(struct blocked_call *call)
{
    return on_child(call, (pid_t)call->arguments[0]);
}

static struct wait on_waitid(struct blocked_call *call)
{
    return on_child(call, call->arguments[0] == P_PID ? (pid_t)call->arguments[1] : 0);
}

static struct wait on_new_child(struct blocked_call *call)
{
    return describe_child(call->id, 0);
}

/* Of several descriptors, a child's says the most. A runtime's own pipes say the least. */
static void consider(struct blocked_call *call, long descriptor, struct wait *best)
{
    static const int ranks[WAIT_KINDS] = {
        [WAIT_TIMER] = 1, [WAIT_PIPE] = 2, [WAIT_FILE] = 3, [WAIT_SOCKET] = 4, [WAIT_PROCESS] = 5};
    struct internet_socket socket = {0};
    struct wait wait = describe_descriptor(call->id, descriptor, &socket);
    bool is_better = ranks[wait.kind] > ranks[best->kind];

    free(is_better ? best->name : wait.name);
    *best = is_better ? wait : *best;
    call->socket = is_better ? socket : call->socket;
}

static struct wait on_poll(struct blocked_call *call)
{
    struct wait best = {.kind = call->arguments[1] == 0 ? WAIT_TIMER : WAIT_NONE};
    struct pollfd entry;

    for (uint64_t i = 0; i < call->arguments[1] && i < DESCRIPTORS_MAX; i++) {
        if (remote_read(call->memory, call->arguments[0] + i * sizeof entry, &entry, sizeof entry))
            consider(call, entry.fd, &best);
    }
    return best;
}

static struct wait on_select(struct blocked_call *call)
{
    struct wait best = {0};
    unsigned count = 0;

    for (uint32_t i = 0; i < (uint32_t)call->arguments[0] && i < SELECTED_MAX; i++) {
        uint64_t word = remote_word(call->memory, call->arguments[1] + i / 64 * 8) |
                        remote_word(call->memory, call->arguments[2] + i / 64 * 8);

        if ((word >> i % 64 & 1) != 0 && count++ < DESCRIPTORS_MAX)
            consider(call, i, &best);
    }
    return count != 0 ? best : on_timer(call);
}

static struct wait on_epoll(struct blocked_call *call)
{
    char *name = format_text("fdinfo/%d", (int)call->arguments[0]);
    char *text = read_proc(call->id.thread, name);
    struct wait best = {0};
    char *next = text;

    for (unsigned i = 0; i < DESCRIPTORS_MAX && (next = strstr(next, "\ntfd:")) != NULL; i++)
        consider(call, strtol(next + strlen("\ntfd:"), &next, 10), &best);
    free(text);
    free(name);
    return best;
}

static bool is_other_thread(struct blocked_call *call, uint32_t own_id)
{
    pid_t thread = own_id - 1 < FUTEX_TID_MASK >> 8 ? find_thread(call->id.process, own_id) : 0;

    call->other = thread != 0 ? own_id : 0;
    return thread != 0;
}

static struct wait on_futex(struct blocked_call *call)
{
    struct python *python = call->process->python;
    uint64_t futex = call->arguments[0];
    uint32_t command = (uint32_t)call->arguments[1] & (uint32_t)FUTEX_CMD_MASK;
    uint32_t expected = (uint32_t)call->arguments[2];
    uint32_t word = remote_u32(call->memory, futex);
    /* The kernel wakes a joiner through a shared futex, even within a process. */
    bool may_join = (call->arguments[1] & FUTEX_PRIVATE_FLAG) == 0 && command == FUTEX_WAIT_BITSET;

    if (python != NULL && is_other_thread(call, python_gil_holder(python, call->memory, futex)))
        return (struct wait){.kind = WAIT_GIL};
    if ((python != NULL &&
         is_other_thread(call, python_joined_thread(
                                   python, call->memory,
                                   (uint32_t)innermost_id(call->id.process, call->id.thread)))) ||
        (may_join && is_other_thread(call, expected)) ||
        (remote_word(call->memory, futex - STATE_IN_MUSL) == futex - STATE_IN_MUSL &&
         is_other_thread(call, remote_thread_id(call->memory, futex - STATE_IN_MUSL))))
        return (struct wait){.kind = WAIT_THREAD};
    /* A lock that is robust or inherits priorities has its owner in the word itself. */
    if (word & FUTEX_WAITERS)
        is_other_thread(call, word & FUTEX_TID_MASK);
    else if (expected == MUTEX_IS_CONTENDED && futex % 8 == 0 &&
             remote_u32(call->memory, futex + USERS_AFTER_MUTEX) != 0)
        is_other_thread(call, remote_u32(call->memory, futex + OWNER_AFTER_MUTEX));
    else if (expected == RWLOCK_IS_CONTENDED && command == FUTEX_WAIT_BITSET)
        is_other_thread(
            call, remote_u32(call->memory,
                             futex + (futex % 8 == 0 ? WRITER_AFTER_PHASE : WRITER_AFTER_WRITERS)));
    return (struct wait){.kind = WAIT_LOCK};
}

/* The socket may be closed by the time that the stall is named, so a second sighting starts it. */
static struct peer_search *search_for_peer(struct sampled_process *process,
                                           struct internet_socket socket)
{
    size_t at = socket.inode % COUNT_OF(process->peers);

    if (is_search_for(process->peers[at], socket)) {
        peer_search_start(process->peers[at]);
    } else {
        peer_search_release(process->peers[at]);
        process->peers[at] = peer_search_open(socket);
    }
    return process->peers[at];
}

struct raw_wait find_wait(struct sampled_process *process, struct remote_memory *memory,
                          struct thread_id id, const struct kernel_entry *entry, pid_t *other)
{
    /* The first that matches the call's name holds. */
    static const struct {
        const char *pattern;
        struct wait (*describe)(struct blocked_call *call);
    } kinds[] = {
        {"futex", on_futex},
        {"*nanosleep", on_timer},
        {"wait4", on_wait4},
        {"waitid", on_waitid},
        {"@(vfork|clone*)", on_new_child},
        {"?(p)poll", on_poll},
        {"*select*", on_select},
        {"epoll_*wait*", on_epoll},
        {"@(statx|@(open|newfstat|unlink|mkdir|rename|faccess|readlink|fchmod|link)at?(2))",
         on_path_in_folder},
        {"@(open|creat|?(l)stat|statfs|access|unlink|mkdir|rmdir|rename|readlink|truncate|execve)",
         on_first_path},
        {"@(?(p)read*|?(p)write*|recv*|send*|connect|accept*|f*sync|sync_file_range|flock|fcntl|"
         "ioctl|"
         "fallocate|ftruncate|fstat*|getdents*|splice|copy_file_range|close)",
         on_descriptor},
    };
    struct blocked_call call = {process, memory, id, .arguments = entry->arguments};
    struct call_name name = name_call(entry->call);
    struct raw_wait found = {0};

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (fnmatch(kinds[i].pattern, name.text, FNM_EXTMATCH) != 0)
            continue;

        struct wait wait = kinds[i].describe(&call);

        found = (struct raw_wait){wait.kind, .name = wait.name};
        break;
    }
    *other = call.other != 0 ? find_thread(id.process, call.other) : 0;
    if (*other != 0)
        found.name = thread_label(*other);
    if (call.socket.inode != 0)
        found.peer = peer_search_retain(search_for_peer(process, call.socket));
    if (found.kind == WAIT_LOCK)
        found.lock = code_map_find_data(&process->map, entry->arguments[0]);
    return found;
}
