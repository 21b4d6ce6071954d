#include "host/region/mapping_guard.h"

#include <signal.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

static struct sigaction previous;
static size_t page_size;
static unsigned guards;
static volatile sig_atomic_t was_cut;

static void supply_zeros(int number, siginfo_t *fault, void *context)
{
    void *page = (void *)((uintptr_t)fault->si_addr & ~(page_size - 1));

    (void)context;
    was_cut = true;
    if (fault->si_code != BUS_ADRERR ||
        mmap(page, page_size, PROT_READ, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != page) {
        sigaction(SIGBUS, &previous, NULL);
        raise(number);
    }
}

void guard_mappings(void)
{
    const struct sigaction action = {.sa_sigaction = supply_zeros, .sa_flags = SA_SIGINFO};

    if (guards++ != 0)
        return;
    page_size = (size_t)sysconf(_SC_PAGESIZE);
    was_cut = false;
    sigaction(SIGBUS, &action, &previous);
}

void unguard_mappings(void)
{
    if (--guards == 0)
        sigaction(SIGBUS, &previous, NULL);
}

bool mapping_was_cut(void)
{
    return was_cut;
}
