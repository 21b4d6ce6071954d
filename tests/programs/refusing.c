/*
 * refusing [kill:]CALL[,CALL] COMMAND...: runs a command to which those calls are refused, as in
 * Docker, or which is killed for them, as under systemd.
 */
#include "expect.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

static void refuse(uint32_t call, uint32_t action)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, action),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof steps / sizeof steps[0], steps};

    EXPECT(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

int main(int argc, char **argv)
{
    EXPECT(argc > 2 && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);

    uint32_t action =
        strstr(argv[1], "kill:") != NULL ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM;

    if (strstr(argv[1], "perf_event_open") != NULL)
        refuse(SYS_perf_event_open, action);
    if (strstr(argv[1], "get_robust_list") != NULL)
        refuse(SYS_get_robust_list, action);
    if (strstr(argv[1], "ptrace") != NULL)
        refuse(SYS_ptrace, action);
    execvp(argv[2], argv + 2);
    return 127;
}
