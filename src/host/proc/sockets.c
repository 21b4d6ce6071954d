#include "host/proc/sockets.h"

#include "host/util/memory.h"
#include "host/util/threads.h"

#include <arpa/inet.h>
#include <linux/netlink.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define INTERNET_INODE_COLUMN 9u
#define UNIX_INODE_COLUMN 6u

static const char *const internet_tables[] = {"udp", "udp6", "tcp", "tcp6"};

/* Close it with close_table. */
struct table {
    FILE *file;
    char *line;
    size_t room;
};

static struct table open_table(pid_t thread, const char *name)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/net/%s", thread, name);
    return (struct table){.file = fopen(path, "re")};
}

static bool next_row(struct table *table)
{
    return table->file != NULL && getline(&table->line, &table->room, table->file) > 0;
}

/* The rest of the row from this column on. */
static const char *column_of(const struct table *table, unsigned column)
{
    const char *next = table->line + strspn(table->line, " ");

    for (unsigned i = 0; i < column; i++) {
        next += strcspn(next, " ");
        next += strspn(next, " ");
    }
    return next;
}

static bool find_row(struct table *table, unsigned column, uint64_t inode)
{
    while (next_row(table)) {
        if (strtoull(column_of(table, column), NULL, 10) == inode)
            return true;
    }
    return false;
}

static void close_table(struct table *table)
{
    if (table->file != NULL)
        fclose(table->file);
    free(table->line);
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

static char *find_peer(struct internet_socket socket)
{
    struct table table =
        open_table(socket.thread, internet_tables[2 * socket.is_tcp + socket.is_ipv6]);
    char addresses[2][33];
    unsigned ports[2];
    char *name = NULL;

    if (find_row(&table, INTERNET_INODE_COLUMN, socket.inode) &&
        /* NOLINTNEXTLINE(cert-err34-c): the kernel wrote the numbers. */
        sscanf(table.line, "%*s %32[0-9A-F]:%x %32[0-9A-F]:%x", addresses[0], &ports[0],
               addresses[1], &ports[1]) == 4)
        name = ports[1] != 0 ? address_text(addresses[1], ports[1], "")
                             : address_text(addresses[0], ports[0], "anyone at ");
    close_table(&table);
    return name;
}

struct peer_search {
    struct internet_socket socket;
    uint32_t users;
    bool has_started;
    /* The lock guards the rest. */
    pthread_mutex_t lock;
    bool is_done;
    char *address;
};

/* Partners: the exchange in peer_search_start, and the store in run_search. */
static bool is_searching;

struct peer_search *peer_search_open(struct internet_socket socket)
{
    struct peer_search *search = allocate(1, sizeof *search);

    *search = (struct peer_search){socket, 1, .lock = PTHREAD_MUTEX_INITIALIZER};
    return search;
}

struct peer_search *peer_search_retain(struct peer_search *search)
{
    if (search != NULL)
        __atomic_add_fetch(&search->users, 1, __ATOMIC_RELAXED);
    return search;
}

void peer_search_release(struct peer_search *search)
{
    /* Partner: the other users' releases. */
    if (search == NULL || __atomic_sub_fetch(&search->users, 1, __ATOMIC_ACQ_REL) != 0)
        return;
    free(search->address);
    free(search);
}

bool is_search_for(const struct peer_search *search, struct internet_socket socket)
{
    return search != NULL && search->socket.inode == socket.inode;
}

const char *peer_address(struct peer_search *search)
{
    pthread_mutex_lock(&search->lock);
    if (!search->is_done)
        search->address = find_peer(search->socket);
    search->is_done = true;
    pthread_mutex_unlock(&search->lock);
    return search->address;
}

static void *run_search(void *search)
{
    peer_address(search);
    peer_search_release(search);
    __atomic_store_n(&is_searching, false, __ATOMIC_RELAXED);
    return NULL;
}

void peer_search_start(struct peer_search *search)
{
    pthread_t thread;

    if (search->has_started || __atomic_exchange_n(&is_searching, true, __ATOMIC_RELAXED))
        return;
    search->has_started = true;
    if (start_thread(&thread, run_search, peer_search_retain(search)))
        pthread_detach(thread);
    else
        run_search(search);
}

/* Only the kernel's socket diagnostics give that. */
uint32_t unix_peer(uint64_t inode)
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

char *unix_socket_path(pid_t thread, uint64_t inode)
{
    struct table table = open_table(thread, "unix");
    const char *rest =
        find_row(&table, UNIX_INODE_COLUMN, inode) ? column_of(&table, UNIX_INODE_COLUMN + 1) : "";
    char *path = rest[0] != '\0' ? format_text("%.*s", (int)strcspn(rest, "\n"), rest) : NULL;

    close_table(&table);
    return path;
}

struct id_map list_listeners(pid_t thread)
{
    struct id_map listeners = {0};
    struct table table = open_table(thread, "unix");

    while (next_row(&table)) {
        /* This column has the flag of a Unix socket that listens. */
        if (strncmp(column_of(&table, 3), "00010000 ", 9) == 0)
            id_map_put(&listeners, strtoull(column_of(&table, UNIX_INODE_COLUMN), NULL, 10), 0);
    }
    close_table(&table);
    for (size_t i = 0; i < COUNT_OF(internet_tables); i++) {
        table = open_table(thread, internet_tables[i]);
        for (next_row(&table); next_row(&table);) {
            const char *port = strchr(column_of(&table, 2), ':');

            if (port != NULL && strtoul(port + 1, NULL, 16) == 0)
                id_map_put(&listeners, strtoull(column_of(&table, INTERNET_INODE_COLUMN), NULL, 10),
                           0);
            /* TCP's listeners come before all of its connections. */
            else if (internet_tables[i][0] == 't')
                break;
        }
        close_table(&table);
    }
    return listeners;
}
