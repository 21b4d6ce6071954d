/* The calls of liburing, which makes its system calls itself. */
#include "agent/waits.h"

/* The parts of struct io_uring that are read here. liburing 2 has always had this layout. */
struct ring {
    uint8_t submissions[104];
    const uint32_t *completion_head;
    uint8_t completions[80];
    uint32_t flags;
    int descriptor;
};

/* liburing's calls may be made of one another, and only the outermost is a wait. */
static PER_THREAD bool is_in_call;

/* How many completions the thread had taken at its latest turn. */
static PER_THREAD uint32_t turn_head;

static void enter_call(const struct ring *ring)
{
    is_in_call = true;
    turn_head = kymo_load(ring->completion_head);
}

static int leave_call(int result)
{
    is_in_call = false;
    return result;
}

#define WAITING_IF(is_wait, may_block, name, arguments, ...)                                       \
    INTERPOSE(int, name, __VA_ARGS__)                                                              \
    {                                                                                              \
        if (is_in_call || !(is_wait))                                                              \
            return NEXT(name) arguments;                                                           \
        enter_call(ring);                                                                          \
        RETURN_AFTER_WAIT(on_ring(ring->descriptor, may_block), leave_call(NEXT(name) arguments)); \
    }

WAITING_IF(count != 0, true, __io_uring_get_cqe, (ring, entry, submits, count, mask),
           struct ring *ring, void *entry, unsigned submits, unsigned count, void *mask)
WAITING_IF(true, true, io_uring_wait_cqe_timeout, (ring, entry, timeout), struct ring *ring,
           void *entry, void *timeout)
WAITING_IF(true, count != 0, io_uring_wait_cqes, (ring, entry, count, timeout, mask),
           struct ring *ring, void *entry, unsigned count, void *timeout, void *mask)
WAITING_IF(true, count != 0, io_uring_wait_cqes_min_timeout,
           (ring, entry, count, timeout, least, mask), struct ring *ring, void *entry,
           unsigned count, void *timeout, unsigned least, void *mask)
WAITING_IF(true, count != 0, io_uring_submit_and_wait, (ring, count), struct ring *ring,
           unsigned count)
WAITING_IF(true, count != 0, io_uring_submit_and_wait_timeout, (ring, entry, count, timeout, mask),
           struct ring *ring, void *entry, unsigned count, void *timeout, void *mask)
WAITING_IF(true, count != 0, io_uring_submit_and_wait_min_timeout,
           (ring, entry, count, timeout, least, mask), struct ring *ring, void *entry,
           unsigned count, void *timeout, unsigned least, void *mask)
WAITING_IF(true, false, io_uring_submit_and_get_events, (ring), struct ring *ring)
WAITING_IF(true, false, io_uring_get_events, (ring), struct ring *ring)

/*
 * A saturated loop finds completions without any call. So a submission ends a run too, if the loop
 * has taken some since its last turn.
 */
WAITING_IF(kymo_idle_waits_for(&kymo_own_thread, ring->descriptor) &&
               kymo_load(ring->completion_head) != turn_head,
           false, io_uring_submit, (ring), struct ring *ring)

INTERPOSE(void, io_uring_queue_exit, struct ring *ring)
{
    kymo_before_close(ring->descriptor);
    NEXT(io_uring_queue_exit)(ring);
}
