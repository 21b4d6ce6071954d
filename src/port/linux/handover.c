#include "handover.h"

#include "format/region_files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static struct {
    /* Abstract, so the name follows a zero. */
    struct sockaddr_un address;
    size_t name_size;
    char token[KYMO_RUN_TOKEN_SIZE];
} command;

bool kymo_find_command(void)
{
    const char *setting = secure_getenv(KYMO_RUN_VARIABLE);
    size_t size = setting != NULL ? strcspn(setting, ":") : 0;

    if (size == 0 || size > KYMO_RUN_NAME_MAX || strlen(setting + size) <= sizeof command.token)
        return false;
    command.address = (struct sockaddr_un){.sun_family = AF_UNIX};
    memcpy(command.address.sun_path + 1, setting, size);
    memcpy(command.token, setting + size + 1, sizeof command.token);
    command.name_size = size;
    return true;
}

static bool send_descriptor(int connection, int descriptor, enum kymo_handover_kind kind)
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

    memcpy(handover.token, command.token, sizeof handover.token);
    rights.header.cmsg_len = CMSG_LEN(sizeof descriptor);
    rights.header.cmsg_level = SOL_SOCKET;
    rights.header.cmsg_type = SCM_RIGHTS;
    memcpy(CMSG_DATA(&rights.header), &descriptor, sizeof descriptor);
    /* The bare call, which --events neither counts nor records while the region is changing. */
    return syscall(SYS_sendmsg, connection, &message, MSG_NOSIGNAL) > 0;
}

/* Once the command is gone, any user could take its name. */
static bool is_trusted(int connection)
{
    static uid_t first_user;
    static bool has_connected;
    struct ucred peer;

    if (getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0)
        return false;
    if (!has_connected)
        first_user = getuid();
    has_connected = true;
    return peer.uid == 0 || peer.uid == first_user || peer.uid == geteuid();
}

bool kymo_hand_over(int descriptor, enum kymo_handover_kind kind)
{
    if (command.name_size == 0)
        return false;

    int connection = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    size_t size = offsetof(struct sockaddr_un, sun_path) + 1 + command.name_size;
    bool is_sent =
        connection >= 0 &&
        connect(connection, (const struct sockaddr *)&command.address, (socklen_t)size) == 0 &&
        is_trusted(connection) && send_descriptor(connection, descriptor, kind);

    if (connection >= 0)
        close(connection);
    return is_sent;
}

/* The lock means what it does for a region file. The seal keeps SIGBUS from both sides. */
static bool prepare_file(int file, size_t size)
{
    struct rlimit limit;

    /* Going past the limit raises SIGXFSZ, which kills. */
    return (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur >= size) &&
           flock(file, LOCK_EX | LOCK_NB) == 0 && ftruncate(file, (off_t)size) == 0 &&
           fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK) == 0;
}

void *kymo_map_for_command(size_t size, enum kymo_handover_kind kind)
{
    char name[KYMO_RUN_NAME_MAX + sizeof KYMO_REGION_SUFFIX] = "";

    memcpy(name, command.address.sun_path + 1, command.name_size);
    if (kind < KYMO_FIRST_SUMS)
        memcpy(name + command.name_size, KYMO_REGION_SUFFIX, sizeof KYMO_REGION_SUFFIX);

    int file = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    void *memory = file >= 0 && prepare_file(file, size)
                       ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                       : MAP_FAILED;
    bool is_shared = memory != MAP_FAILED && kymo_hand_over(file, kind);

    if (file >= 0)
        close(file);
    if (is_shared)
        return memory;
    if (memory != MAP_FAILED)
        munmap(memory, size);
    /* With no descriptor, so that the command can say that it missed something. */
    kymo_hand_over(-1, kind);
    return NULL;
}
