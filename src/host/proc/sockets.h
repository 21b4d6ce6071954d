/* Reads the tables of sockets of another process's network namespace. */
#ifndef KYMO_HOST_PROC_SOCKETS_H
#define KYMO_HOST_PROC_SOCKETS_H

#include "host/util/id_map.h"

#include <stdbool.h>
#include <sys/types.h>

/* Its inode is 0 for none. */
struct internet_socket {
    pid_t thread;
    uint64_t inode;
    bool is_tcp;
    bool is_ipv6;
};

/*
 * A search for a socket's peer. It reads a table of all sockets, which on a busy server takes far
 * too long for the thread that samples. All of these are safe in any thread.
 */
struct peer_search *peer_search_open(struct internet_socket socket);
struct peer_search *peer_search_retain(struct peer_search *search);
void peer_search_release(struct peer_search *search);
bool is_search_for(const struct peer_search *search, struct internet_socket socket);

/* Searches in a thread of its own, unless this search or another is under way. */
void peer_search_start(struct peer_search *search);

/* Waits for the search, or does it. The address belongs to the search, and may be NULL. */
const char *peer_address(struct peer_search *search);

/* The inode of the other end of a Unix socket, or 0. */
uint32_t unix_peer(uint64_t inode);

/* NULL if it has none. The caller frees it. */
char *unix_socket_path(pid_t thread, uint64_t inode);

/* Has the inode of each socket that anyone may send to or connect to. The caller frees it. */
struct id_map list_listeners(pid_t thread);

#endif
