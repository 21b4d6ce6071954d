/* Stands in for liburing under qemu-user, which has no io_uring. No ring opens, so none of its
 * other functions is called, and the linker is told to leave them unresolved. */
#include <errno.h>

int io_uring_queue_init(void);
int io_uring_queue_init_params(void);

int io_uring_queue_init(void)
{
    return -ENOSYS;
}

int io_uring_queue_init_params(void)
{
    return -ENOSYS;
}
