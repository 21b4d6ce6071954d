#include "process.h"

#include "format/shared_memory.h"

#include <sys/mman.h>
#include <unistd.h>

struct kymo_process_page kymo_process_page;

/* This needs Linux 4.14. Without it, any new pid must be taken for a fork. */
static bool is_wiped_on_fork;

void kymo_wipe_process_page_on_fork(void)
{
    if (madvise(&kymo_process_page, sizeof kymo_process_page, MADV_WIPEONFORK) != 0)
        return;
    kymo_store(&kymo_process_page.pid, getpid());
    /* Partner: kymo_process_id. */
    kymo_store_release(&is_wiped_on_fork, true);
}

void kymo_wipe_process_page(void)
{
    /* An earlier fork handler may have recorded already. An emulator may only claim to wipe. */
    if (is_wiped_on_fork && kymo_process_page.pid == getpid())
        return;
    kymo_process_page.pid = kymo_process_page.region_owner = 0;
    kymo_process_page.last_save_ns = 0;
}

pid_t kymo_process_id(void)
{
    if (!kymo_load_acquire(&is_wiped_on_fork))
        return getpid();
    /* Threads that race here store the same. */
    if (kymo_load(&kymo_process_page.pid) == 0)
        kymo_store(&kymo_process_page.pid, getpid());
    return kymo_load(&kymo_process_page.pid);
}

bool kymo_is_vfork_child(void)
{
    return kymo_process_id() != getpid();
}
