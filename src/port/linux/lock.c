#include "lock.h"

#include "core/recorder.h"
#include "process.h"
#include "rings.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The word holds the holder's process id, so a child can tell a lock that it only inherited. */
#define HAS_WAITERS 0x80000000u

#define SPINS 200u
#define CRASH_TIMEOUT_NS 300000000

#define BIT_OF(signal) (UINT64_C(1) << ((signal)-1))

/* A fault whose signal is blocked kills at once, and no handler could tell of it. */
#define FAULTS (BIT_OF(SIGSEGV) | BIT_OF(SIGBUS))

static KYMO_THREAD_LOCAL bool has_crashed;

/* The lock that this thread holds, so that a fault's handler does not wait for its own thread. */
static KYMO_THREAD_LOCAL const uint32_t *volatile held;

void kymo_set_crashing(bool is_crashing)
{
    has_crashed = is_crashing;
}

bool kymo_is_crashing(void)
{
    return has_crashed;
}

/* Returns false if a crashing thread has timed out. */
static bool wait_for(uint32_t *word, uint32_t value)
{
    const struct timespec timeout = {.tv_nsec = CRASH_TIMEOUT_NS};

    return syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, has_crashed ? &timeout : NULL, NULL,
                   0) == 0 ||
           errno != ETIMEDOUT;
}

uint64_t kymo_lock_word(uint32_t *word)
{
    const uint64_t blocked = ~FAULTS;
    uint64_t signals = 0;
    uint32_t process = (uint32_t)kymo_process_id();
    uint32_t taken = process;
    int saved_errno = errno;

    /* The bare call also holds back cancellation, which glibc's wrapper lets through. */
    syscall(SYS_rt_sigprocmask, SIG_BLOCK, &blocked, &signals, sizeof signals);
    for (unsigned spins = 0; held != word; spins++) {
        uint32_t seen = kymo_load(word);

        if ((seen & ~HAS_WAITERS) != process) {
            /* Partner: the exchange in kymo_unlock_word. */
            if (kymo_port_swap(word, seen, taken))
                break;
        } else if (spins >= SPINS && kymo_port_swap(word, seen, seen | HAS_WAITERS)) {
            if (!wait_for(word, seen | HAS_WAITERS))
                break;
            /* Others may still sleep. */
            taken = process | HAS_WAITERS;
        }
    }
    held = word;
    errno = saved_errno;
    return signals;
}

void kymo_unlock_word(uint32_t *word, uint64_t signals)
{
    int saved_errno = errno;

    held = NULL;
    if (__atomic_exchange_n(word, 0, __ATOMIC_RELEASE) & HAS_WAITERS)
        syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &signals, NULL, sizeof signals);
    errno = saved_errno;
}

void kymo_lock_last_ring(struct kymo_claim *claim)
{
    claim->hold.signals = kymo_lock_word(claim->hold.lock);
}

void kymo_unlock_last_ring(const struct kymo_claim *claim)
{
    kymo_unlock_word(claim->hold.lock, claim->hold.signals);
}
