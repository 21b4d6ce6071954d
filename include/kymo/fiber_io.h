/*
 * Input and output that suspend only the fiber. Besides the errors of the system call, each can
 * give -ECANCELED, -ENOMEM, and with a deadline -ETIMEDOUT. All are safe in any thread, but not in
 * a signal handler or an interrupt. Include <kymo/fiber.h> instead.
 */
#ifndef KYMO_FIBER_IO_H
#define KYMO_FIBER_IO_H

#include <kymo/api.h>

#include <sys/socket.h>
#include <sys/types.h>

#define KYMO_READABLE 1
#define KYMO_WRITABLE 2

/*
 * Returns which of `events` the descriptor is ready for; an error or a hang-up counts as both.
 * Unless `cancel_descriptor` is -1, its becoming readable ends the wait with -EINTR.
 */
KYMO_API int kymo_wait_descriptor(int descriptor, int events, int cancel_descriptor,
                                  uint64_t deadline);

/*
 * These two make their socket non-blocking. kymo_accept returns the new one, close-on-exec. A
 * connected socket is the caller's, and must be closed with kymo_close.
 */
KYMO_API int kymo_accept(int listener, struct sockaddr *address, socklen_t *size,
                         uint64_t deadline);
KYMO_API int kymo_connect(int socket, const struct sockaddr *address, socklen_t size,
                          uint64_t deadline);

/* Reads a socket, or a pipe or the like, which it makes non-blocking. Returns 0 at the end. */
KYMO_API ssize_t kymo_read(int descriptor, void *buffer, size_t size, uint64_t deadline);

/*
 * Writes all the bytes, or returns how many it wrote before an error. A socket raises no SIGPIPE.
 */
KYMO_API ssize_t kymo_write(int descriptor, const void *bytes, size_t size, uint64_t deadline);

/* Closes the descriptor, and ends every fiber's wait for it with -EBADF. */
KYMO_API int kymo_close(int descriptor);

/*
 * As pread, pwrite and fsync; an offset of -1 is the file's position. A call that is cancelled
 * returns only when the kernel has let go of its buffer, and with its result if it came to one.
 */
KYMO_API ssize_t kymo_file_read(int file, void *buffer, size_t size, int64_t offset);
KYMO_API ssize_t kymo_file_write(int file, const void *bytes, size_t size, int64_t offset);
KYMO_API int kymo_file_sync(int file);

#endif
