#include "lock.h"

#include "core/recorder.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The word holds the holder's process id, so a child can tell a lock that it only inherited. */
#define HAS_WAITERS 0x80000000u

#define SPINS 200u

uint64_t kymo_lock_word(uint32_t *word)
{
    const uint64_t every_signal = UINT64_MAX;
    uint64_t signals = 0;
    uint32_t process = (uint32_t)getpid();
    uint32_t taken = process;
    int saved_errno = errno;

    /* The bare call also holds back cancellation, which glibc's wrapper lets through. */
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &every_signal, &signals, sizeof signals);
    for (unsigned spins = 0;; spins++) {
        uint32_t seen = kymo_load(word);

        if ((seen & ~HAS_WAITERS) != process) {
            /* Partner: the exchange in kymo_unlock_word. */
            if (kymo_port_swap(word, seen, taken))
                break;
        } else if (spins >= SPINS && kymo_port_swap(word, seen, seen | HAS_WAITERS)) {
            syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, seen | HAS_WAITERS, NULL, NULL, 0);
            /* Others may still sleep. */
            taken = process | HAS_WAITERS;
        }
    }
    errno = saved_errno;
    return signals;
}

void kymo_unlock_word(uint32_t *word, uint64_t signals)
{
    int saved_errno = errno;

    if (__atomic_exchange_n(word, 0, __ATOMIC_RELEASE) & HAS_WAITERS)
        syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &signals, NULL, sizeof signals);
    errno = saved_errno;
}
