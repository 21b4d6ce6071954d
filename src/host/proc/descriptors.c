#include "host/proc/descriptors.h"

#include "host/proc/processes.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ANY_PEER "anyone at "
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

/* Leaves `target` empty if there is no such descriptor. */
static void read_target(const char *link, char target[PATH_MAX])
{
    ssize_t size = readlink(link, target, PATH_MAX - 1);

    target[size > 0 ? size : 0] = '\0';
}

/* The latest child of the thread that has the pipe or socket open, or 0. */
static pid_t child_with(struct thread_id id, const char *wanted)
{
    pid_list children = children_of(id);
    pid_t found = 0;

    for (size_t i = 0; i < children.count && i < CHILDREN_SEARCHED && found == 0; i++) {
        pid_t child = children.items[children.count - 1 - i];

        for (unsigned number = 0; number < DESCRIPTORS_SEARCHED && found == 0; number++) {
            char link[64];
            char target[PATH_MAX];

            snprintf(link, sizeof link, "/proc/%d/fd/%u", child, number);
            read_target(link, target);
            found = strcmp(target, wanted) == 0 ? child : 0;
        }
    }
    free(children.items);
    return found;
}

/* The line of a table in /proc/PID/net whose column has this inode, or NULL. The caller frees it.
 */
static char *find_socket(pid_t thread, const char *table, unsigned column, uint64_t inode)
{
    char *path = format_text("/proc/%d/net/%s", thread, table);
    FILE *file = fopen(path, "re");
    char *line = NULL;
    size_t room = 0;
    bool is_found = false;

    while (file != NULL && !is_found && getline(&line, &room, file) > 0) {
        const char *next = line + strspn(line, " ");

        for (unsigned i = 0; i < column; i++) {
            next += strcspn(next, " ");
            next += strspn(next, " ");
        }
        is_found = strtoull(next, NULL, 10) == inode;
    }
    if (file != NULL)
        fclose(file);
    free(path);
    if (is_found)
        return line;
    free(line);
    return NULL;
}

/* The kernel writes an address as 32-bit words in hex. */
static char *address_text(const char *digits, unsigned port, const char *prefix)
{
    struct in6_addr address = {0};
    char text[INET6_ADDRSTRLEN] = "";
    size_t words = strlen(digits) / 8;

    for (size_t i = 0; i < words; i++) {
        char word[9] = "";

        address.s6_addr32[i] = (uint32_t)strtoul(memcpy(word, digits + 8 * i, 8), NULL, 16);
    }
    if (words == 1 || IN6_IS_ADDR_V4MAPPED(&address)) {
        inet_ntop(AF_INET, &address.s6_addr32[words - 1], text, sizeof text);
        return format_text("%s%s:%u", prefix, text, port);
    }
    inet_ntop(AF_INET6, &address, text, sizeof text);
    return format_text("%s[%s]:%u", prefix, text, port);
}

static char *internet_peer(pid_t thread, const char *protocol, uint64_t inode)
{
    char *table =
        format_text("%s%s", protocol[0] == 'T' ? "tcp" : "udp", strchr(protocol, '6') ? "6" : "");
    char *line = find_socket(thread, table, 9, inode);
    char addresses[2][33];
    unsigned ports[2];
    char *name = NULL;

    /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote the numbers. */
    if (line != NULL && sscanf(line, "%*s %32[0-9A-F]:%x %32[0-9A-F]:%x", addresses[0], &ports[0],
                               addresses[1], &ports[1]) == 4)
        name = ports[1] != 0 ? address_text(addresses[1], ports[1], "")
                             : address_text(addresses[0], ports[0], ANY_PEER);
    free(line);
    free(table);
    return name;
}

/* Only the kernel's socket diagnostics give the other end of a Unix socket. Returns its inode, or
 * 0. */
static uint32_t unix_peer(uint64_t inode)
{
    const struct {
        struct nlmsghdr header;
        struct unix_diag_req body;
    } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
                 {AF_UNIX, 0, 0, UINT32_MAX, (uint32_t)inode, UDIAG_SHOW_PEER, {~0u, ~0u}}};
    struct {
        struct nlmsghdr header;
        struct unix_diag_msg body;
        struct rtattr attribute;
        uint32_t peer;
    } reply = {0};
    int link = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_SOCK_DIAG);

    if (link < 0)
        return 0;
    if (send(link, &request, sizeof request, 0) > 0)
        recv(link, &reply, sizeof reply, 0);
    close(link);
    return reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                   reply.attribute.rta_type == UNIX_DIAG_PEER
               ? reply.peer
               : 0;
}

static struct wait describe_unix_socket(struct thread_id id, uint64_t inode)
{
    uint32_t peer = unix_peer(inode);
    char *line = find_socket(id.thread, "unix", 6, peer != 0 ? peer : inode);
    char *target = format_text("socket:[%" PRIu32 "]", peer);
    int start = 0;

    if (line != NULL)
        sscanf(line, "%*s %*s %*s %*s %*s %*s %*s %n", &start);

    char *name = start != 0 && line[start] != '\0'
                     ? format_text("%.*s", (int)strcspn(line + start, "\n"), line + start)
                     : NULL;
    /* Some runtimes give a child a pair of sockets in place of pipes. */
    pid_t child = name == NULL && peer != 0 ? child_with(id, target) : 0;

    free(target);
    free(line);
    return child != 0 ? (struct wait){WAIT_PROCESS, .name = thread_label(child)}
                      : (struct wait){WAIT_SOCKET, .name = name};
}

static struct wait describe_socket(struct thread_id id, const char *link, const char *target)
{
    uint64_t inode = strtoull(strchr(target, '[') + 1, NULL, 10);
    char protocol[32] = "";
    struct wait wait = {.kind = WAIT_SOCKET};

    getxattr(link, "system.sockprotoname", protocol, sizeof protocol - 1);
    if (strncmp(protocol, "UNIX", 4) == 0)
        wait = describe_unix_socket(id, inode);
    else if (strncmp(protocol, "TCP", 3) == 0 || strncmp(protocol, "UDP", 3) == 0)
        wait.name = internet_peer(id.thread, protocol, inode);
    if (wait.name == NULL)
        wait.name = copy_text(target);
    return wait;
}

struct wait describe_descriptor(struct thread_id id, long descriptor)
{
    char link[64];
    char target[PATH_MAX];

    snprintf(link, sizeof link, "/proc/%d/fd/%ld", id.thread, descriptor);
    read_target(link, target);
    if (strncmp(target, "socket:[", 8) == 0)
        return describe_socket(id, link, target);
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

    statx(AT_FDCWD, link, AT_STATX_DONT_SYNC, STATX_TYPE, &status);
    return (struct wait){S_ISFIFO(status.stx_mode) ? WAIT_PIPE : WAIT_FILE,
                         .name = copy_text(target)};
}

enum descriptor_role role_of_descriptor(struct thread_id id, long descriptor)
{
    char link[64];
    char target[PATH_MAX];

    snprintf(link, sizeof link, "/proc/%d/fd/%ld", id.thread, descriptor);
    read_target(link, target);
    if (strncmp(target, "socket:[", 8) != 0)
        return ROLE_NONE;

    uint64_t inode = strtoull(target + 8, NULL, 10);
    struct wait wait = describe_socket(id, link, target);
    char *line = find_socket(id.thread, "unix", 6, inode);
    /* That table has a flag for a Unix socket that listens. */
    bool listens = line != NULL ? strstr(line, " 00010000 ") != NULL
                                : strncmp(wait.name, ANY_PEER, strlen(ANY_PEER)) == 0;

    free(line);
    free(wait.name);
    return listens ? ROLE_LISTENER : ROLE_CONNECTION;
}
