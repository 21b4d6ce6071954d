/* It moves 1,023 bytes each way in 10 calls, and then one byte each way in each of 8 reuses. */
#include "cases.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* What _FORTIFY_SOURCE calls. */
ssize_t __read_chk(int descriptor, void *buffer, size_t size, size_t room);
ssize_t __recv_chk(int descriptor, void *buffer, size_t size, size_t room, int flags);
ssize_t __recvfrom_chk(int descriptor, void *buffer, size_t size, size_t room, int flags,
                       struct sockaddr *peer, socklen_t *peer_size);

static char bytes[1024];

#define PART(size) (&(struct iovec){bytes, size})
#define MESSAGE(size)                                                                              \
    {                                                                                              \
        .msg_iov = PART(size), .msg_iovlen = 1                                                     \
    }

static void use_each_call(int out, int in)
{
    int file = memfd_create("file", 0);
    int pipe_ends[2];

    CHECK(write(file, bytes, sizeof bytes) == sizeof bytes && pipe(pipe_ends) == 0);
    CHECK(recv(in, bytes, 1, MSG_DONTWAIT) == -1 && errno == EAGAIN);
    errno = EDOM;
    CHECK(write(out, bytes, 1) == 1 && recv(in, bytes, 1, MSG_PEEK) == 1);
    CHECK(read(in, bytes, 1) == 1 && errno == EDOM);
    CHECK(writev(out, PART(2), 1) == 2 && readv(in, PART(2), 1) == 2);
    CHECK(send(out, bytes, 4, 0) == 4 && recv(in, bytes, 4, 0) == 4);
    CHECK(sendto(out, bytes, 8, 0, NULL, 0) == 8 && recvfrom(in, bytes, 8, 0, NULL, NULL) == 8);
    CHECK(sendmsg(out, &(struct msghdr)MESSAGE(16), 0) == 16);
    CHECK(recvmsg(in, &(struct msghdr)MESSAGE(16), 0) == 16);
    CHECK(sendmmsg(out, (struct mmsghdr[]){{MESSAGE(12), 0}, {MESSAGE(20), 0}}, 2, 0) == 2);
    CHECK(recvmmsg(in, (struct mmsghdr[]){{MESSAGE(12), 0}, {MESSAGE(20), 0}}, 2, 0, NULL) == 2);
    CHECK(sendfile(out, file, &(off_t){0}, 64) == 64 && __read_chk(in, bytes, 64, 64) == 64);
    CHECK(sendfile64(out, file, &(off64_t){0}, 128) == 128);
    CHECK(__recv_chk(in, bytes, 128, 128, 0) == 128);
    CHECK(pwritev2(out, PART(256), 1, -1, 0) == 256);
    CHECK(splice(in, NULL, pipe_ends[1], NULL, 256, 0) == 256 &&
          write(pipe_ends[1], bytes, 256) > 0);
    CHECK(splice(pipe_ends[0], NULL, out, NULL, 512, 0) == 512);
    CHECK(__recvfrom_chk(in, bytes, 512, 512, 0, NULL, NULL) == 512);
}

static void close_in_way(int descriptor, int way, int file)
{
    if (way == 0)
        close(descriptor);
    else if (way == 1)
        fclose(fdopen(descriptor, "w"));
    else if (way == 2)
        syscall(SYS_close, descriptor);
    else if (way == 3)
        close_range((unsigned)descriptor, ~0u, 0);
    else if (way == 4)
        closefrom(descriptor);
    else if (way == 5)
        dup2(file, descriptor);
    else if (way == 6)
        dup3(file, descriptor, 0);
    else
        syscall(SYS_dup3, file, descriptor, 0);
}

/* Makes `number` a copy of `other`. If it was only closed, that is by a call that is not watched.
 */
static void reuse(int number, int way, int other)
{
    close_in_way(number, way, other);
    CHECK(way > 4 || fcntl(other, F_DUPFD, number) == number);
}

void use_sockets(int unused)
{
    int file = open("/dev/null", O_WRONLY);
    int number = fcntl(file, F_DUPFD, 100);
    int ends[2];

    (void)unused;
    CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
    use_each_call(ends[0], ends[1]);
    for (int way = 0; way < 8; way++) {
        reuse(number, way, file);
        CHECK(write(number, bytes, 1000) == 1000);
        reuse(number, way, ends[0]);
        CHECK(write(number, bytes, 1) == 1 && read(ends[1], bytes, 1) == 1);
        reuse(number, way, file);
        CHECK(write(number, bytes, 1000) == 1000);
    }
}
