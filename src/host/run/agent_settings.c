#include "host/run/agent_settings.h"

#include "format/cycle_counter.h"
#include "host/proc/processes.h"
#include "host/util/seccomp.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* What the agent and the watcher call, beyond what any program does. These arguments do nothing. */
static void rehearse(void)
{
    static const long calls[] = {
        SYS_memfd_create, SYS_ftruncate, SYS_fallocate, SYS_flock,
        SYS_madvise,      SYS_prctl,     SYS_prlimit64, SYS_sched_getaffinity,
        SYS_sigaltstack,  SYS_tgkill,    SYS_signalfd4, SYS_rt_tgsigqueueinfo,
        SYS_socket,       SYS_connect,   SYS_bind,      SYS_listen,
        SYS_accept4,      SYS_sendmsg,   SYS_recvmsg,   SYS_getsockopt,
        SYS_pidfd_open,   SYS_epoll_ctl, SYS_fsync,     SYS_fsetxattr,
    };

    for (size_t i = 0; i < COUNT_OF(calls); i++)
        syscall(calls[i], calls[i] == SYS_socket ? (long)AF_UNIX : -1L, -1L, -1L, -1L, -1L, -1L);

    /* A filter may also just refuse, and nothing can be watched without these. */
    int listener = socket(AF_UNIX, SOCK_SEQPACKET, 0);

    if (bind(listener, &(struct sockaddr){.sa_family = AF_UNIX}, sizeof(sa_family_t)) != 0 ||
        listen(listener, 1) != 0 || ftruncate(memfd_create("", 0), 0) != 0)
        _exit(1);
}

bool can_watch_under_filters(void)
{
    return survives_seccomp(rehearse);
}

static uint64_t count_own_filters(void)
{
    char *status = read_own_proc("status");
    uint64_t count = 0;

    for (const char *line = status; line != NULL; line = strchr(line, '\n')) {
        line += *line == '\n';
        kymo_count_filters(line, &count);
    }
    free(status);
    return count;
}

void measure_machine(struct agent_settings *settings)
{
    settings->numbers[KYMO_RUN_SAFE_FILTERS] = count_own_filters();
    settings->numbers[KYMO_RUN_CYCLE_FREQUENCY] = kymo_measure_cycle_frequency();
    settings->numbers[KYMO_RUN_ONLINE_PROCESSORS] = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
}

void put_agent_settings(void *context, pid_t watcher)
{
    struct agent_settings *settings = context;
    char *value = format_text("%s:%s", settings->registry->name, settings->registry->token);

    settings->numbers[KYMO_RUN_WATCHER] = (uint64_t)watcher;
    for (unsigned i = 0; i < KYMO_RUN_SETTINGS; i++) {
        char *longer = format_text("%s:%" PRIu64, value, settings->numbers[i]);

        free(value);
        value = longer;
    }
    setenv(KYMO_RUN_VARIABLE, value, 1);
    if (settings->preloads != NULL)
        setenv("LD_PRELOAD", settings->preloads, 1);
    free(value);
}
