#include "format/monotonic.h"
#include "format/shared_memory.h"
#include "process.h"

#include <kymo/kymo.h>

#include <errno.h>

int kymo_save_throttled(const char *path, uint64_t interval_ns)
{
    uint64_t *last = &kymo_process_page.last_save_ns;
    /* Before the clock is read, so never later than it. Partner: the exchange below. */
    uint64_t last_ns = kymo_load_acquire(last);
    uint64_t now_ns;

    do {
        now_ns = monotonic_ns();
        if (last_ns != 0 && now_ns - last_ns < interval_ns)
            return -EAGAIN;
    } while (!__atomic_compare_exchange_n(last, &last_ns, now_ns, false, __ATOMIC_ACQ_REL,
                                          __ATOMIC_ACQUIRE));
    return kymo_save(path);
}
