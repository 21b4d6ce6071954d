#include "handover.h"

#include "format/process_text.h"
#include "lines.h"

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

struct kymo_command kymo_command;

bool kymo_find_command(void)
{
    const char *text = secure_getenv(KYMO_RUN_VARIABLE);
    size_t size = text != NULL ? strcspn(text, ":") : 0;

    if (size == 0 || size > KYMO_RUN_NAME_MAX || strlen(text + size) <= KYMO_RUN_TOKEN_SIZE)
        return false;
    kymo_command = (struct kymo_command){.address.sun_family = AF_UNIX};
    memcpy(kymo_command.address.sun_path + 1, text, size);
    memcpy(kymo_command.token, text + size + 1, KYMO_RUN_TOKEN_SIZE);
    text += size + 1 + KYMO_RUN_TOKEN_SIZE;
    for (unsigned i = 0; i < KYMO_RUN_SETTINGS; i++) {
        if (*text++ != ':')
            return false;
        kymo_command.settings[i] = kymo_take_decimal(&text);
    }
    kymo_command.name_size = size;
    return true;
}

static void count_filters(char *line, void *count)
{
    kymo_count_filters(line, count);
}

/* Asking the kernel with prctl could be the very call that a filter kills for. */
bool kymo_is_confined(void)
{
    uint64_t count = 0;

    return !kymo_each_line(KYMO_OWN_STATUS_PATH, count_filters, &count) ||
           count > kymo_command.settings[KYMO_RUN_SAFE_FILTERS];
}

/* These make raw system calls, so that the agent does not take them for the program's. */

static bool send_descriptor(long connection, int descriptor, enum kymo_handover_kind kind)
{
    struct kymo_handover handover = {.kind = kind, .parent = (uint32_t)getppid()};
    union {
        struct cmsghdr header;
        char bytes[CMSG_SPACE(sizeof descriptor)];
    } rights = {.bytes = {0}};
    const struct msghdr message = {.msg_iov = &(struct iovec){&handover, sizeof handover},
                                   .msg_iovlen = 1,
                                   .msg_control = &rights,
                                   .msg_controllen = descriptor >= 0 ? sizeof rights : 0};

    memcpy(handover.token, kymo_command.token, sizeof handover.token);
    rights.header.cmsg_len = CMSG_LEN(sizeof descriptor);
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&rights.header), &descriptor, sizeof descriptor);
    return syscall(SYS_sendmsg, connection, &message, MSG_NOSIGNAL) > 0;
}

/* Checks the peer's user, since any user could bind the socket's name once the command is gone. */
static bool is_trusted(long connection)
{
    static uid_t first_user;
    static bool has_connected;
    struct ucred peer;

    if (syscall(SYS_getsockopt, connection, SOL_SOCKET, SO_PEERCRED, &peer,
                &(socklen_t){sizeof peer}) != 0)
        return false;
    if (!has_connected)
        first_user = getuid();
    has_connected = true;
    return peer.uid == 0 || peer.uid == first_user || peer.uid == geteuid();
}

bool kymo_send_to_command(int descriptor, enum kymo_handover_kind kind)
{
    long connection =
        syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + kymo_command.name_size;
    bool is_sent = connection >= 0 &&
                   syscall(SYS_connect, connection, &kymo_command.address, size) == 0 &&
                   is_trusted(connection) && send_descriptor(connection, descriptor, kind);

    if (connection >= 0)
        syscall(SYS_close, connection);
    return is_sent;
}

void kymo_hand_over_region(int descriptor)
{
    if (kymo_command.name_size != 0 && !kymo_is_confined())
        kymo_send_to_command(descriptor, KYMO_OWN_REGION);
}
