/* Says what is behind another process's file descriptor, from /proc. None is opened or copied. */
#ifndef KYMO_HOST_PROC_DESCRIPTORS_H
#define KYMO_HOST_PROC_DESCRIPTORS_H

#include "host/proc/sockets.h"
#include "host/proc/thread_state.h"

#include <limits.h>

struct descriptor_link {
    char path[64];
    /* It is empty if there is no such descriptor. */
    char target[PATH_MAX];
    /* 0 unless it is a socket. */
    uint64_t socket_inode;
};

struct descriptor_link read_descriptor(pid_t thread, long descriptor);

/*
 * The kind is WAIT_NONE for one that says nothing, such as an eventfd. The caller frees the name.
 * An internet socket is only named by its inode, and sets `socket`.
 */
struct wait describe_descriptor(struct thread_id id, long descriptor,
                                struct internet_socket *socket);

/* The child with this id in the process's own namespace, or for 0 the thread's latest child. */
struct wait describe_child(struct thread_id id, uint64_t own_id);

/* "name[pid]" for a thread or a process. The caller frees it. */
char *thread_label(pid_t thread);

#endif
