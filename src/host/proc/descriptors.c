#include "host/proc/descriptors.h"

#include "host/proc/processes.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define CHILDREN_SEARCHED 16u
#define DESCRIPTORS_SEARCHED 64u

char *thread_label(pid_t thread)
{
    return format_text("%s[%d]", process_status(thread).name, thread);
}

/* The children of one thread, oldest first. The caller frees the items. */
static pid_list children_of(struct thread_id id)
{
    char *name = format_text("task/%d/children", id.thread);
    char *text = read_proc(id.process, name);
    pid_list children = {0};
    char *next = text;

    for (long child; (child = strtol(next, &next, 10)) > 0;)
        *LIST_ADD(children) = (pid_t)child;
    free(text);
    free(name);
    return children;
}

struct wait describe_child(struct thread_id id, uint64_t own_id)
{
    pid_list children = children_of(id);
    struct wait wait = {0};

    for (size_t i = children.count; i-- > 0 && wait.name == NULL;) {
        pid_t child = children.items[i];

        if (own_id == 0 || innermost_id(child, child) == own_id)
            wait = (struct wait){WAIT_PROCESS, .name = thread_label(child)};
    }
    free(children.items);
    return wait;
}

struct descriptor_link read_descriptor(pid_t thread, long descriptor)
{
    struct descriptor_link link;

    snprintf(link.path, sizeof link.path, "/proc/%d/fd/%ld", thread, descriptor);

    ssize_t size = readlink(link.path, link.target, sizeof link.target - 1);

    link.target[size > 0 ? size : 0] = '\0';
    link.socket_inode =
        strncmp(link.target, "socket:[", 8) == 0 ? strtoull(link.target + 8, NULL, 10) : 0;
    return link;
}

/* The latest child of the thread that has the pipe or socket open, or 0. */
static pid_t child_with(struct thread_id id, const char *wanted)
{
    pid_list children = children_of(id);
    pid_t found = 0;

    for (size_t i = 0; i < children.count && i < CHILDREN_SEARCHED && found == 0; i++) {
        pid_t child = children.items[children.count - 1 - i];

        for (unsigned number = 0; number < DESCRIPTORS_SEARCHED && found == 0; number++)
            found = strcmp(read_descriptor(child, number).target, wanted) == 0 ? child : 0;
    }
    free(children.items);
    return found;
}

static struct wait describe_unix_socket(struct thread_id id, uint64_t inode)
{
    uint32_t peer = unix_peer(inode);
    char *name = unix_socket_path(id.thread, peer != 0 ? peer : inode);
    char *target = format_text("socket:[%" PRIu32 "]", peer);
    /* Some runtimes give a child a pair of sockets in place of pipes. */
    pid_t child = name == NULL && peer != 0 ? child_with(id, target) : 0;

    free(target);
    return child != 0 ? (struct wait){WAIT_PROCESS, .name = thread_label(child)}
                      : (struct wait){WAIT_SOCKET, .name = name};
}

static struct wait describe_socket(struct thread_id id, const struct descriptor_link *link,
                                   struct internet_socket *socket)
{
    uint64_t inode = link->socket_inode;
    char protocol[32] = "";
    struct wait wait = {.kind = WAIT_SOCKET};

    getxattr(link->path, "system.sockprotoname", protocol, sizeof protocol - 1);
    if (strncmp(protocol, "UNIX", 4) == 0)
        wait = describe_unix_socket(id, inode);
    else if (strncmp(protocol, "TCP", 3) == 0 || strncmp(protocol, "UDP", 3) == 0)
        *socket = (struct internet_socket){id.thread, inode, protocol[0] == 'T',
                                           strchr(protocol, '6') != NULL};
    if (wait.name == NULL)
        wait.name = copy_text(link->target);
    return wait;
}

struct wait describe_descriptor(struct thread_id id, long descriptor,
                                struct internet_socket *socket)
{
    const struct descriptor_link link = read_descriptor(id.thread, descriptor);
    const char *target = link.target;

    if (link.socket_inode != 0)
        return describe_socket(id, &link, socket);
    if (strncmp(target, "pipe:[", 6) == 0) {
        pid_t child = child_with(id, target);
        char *label = child != 0 ? thread_label(child) : NULL;
        char *name =
            format_text("%s%s%s", target, child != 0 ? " of " : "", child != 0 ? label : "");

        free(label);
        return (struct wait){WAIT_PIPE, .name = name};
    }
    if (strcmp(target, "anon_inode:[timerfd]") == 0)
        return (struct wait){.kind = WAIT_TIMER};
    if (strcmp(target, "anon_inode:[pidfd]") == 0)
        return describe_child(id, 0);
    if (target[0] != '/')
        return (struct wait){0};

    /* The attributes that are cached will do, and a file system that hangs must not hang kymo. */
    struct statx status = {0};

    statx(AT_FDCWD, link.path, AT_STATX_DONT_SYNC, STATX_TYPE, &status);
    return (struct wait){S_ISFIFO(status.stx_mode) ? WAIT_PIPE : WAIT_FILE,
                         .name = copy_text(target)};
}
