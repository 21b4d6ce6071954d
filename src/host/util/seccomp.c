#include "host/util/seccomp.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The answer comes through a pipe, since the exit status is lost where SIGCHLD is ignored. */
bool survives_seccomp(void (*attempt)(void))
{
    int ends[2];
    char answer = 0;

    if (prctl(PR_GET_SECCOMP, 0, 0, 0, 0) <= 0)
        return true;
    if (pipe2(ends, O_CLOEXEC) != 0)
        return false;

    pid_t child = fork();

    if (child == 0) {
        /* If the filter kills the child, it must not leave a core file. */
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
        attempt();
        _exit(write(ends[1], "y", 1) != 1);
    }
    close(ends[1]);
    TEMP_FAILURE_RETRY(read(ends[0], &answer, 1));
    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    return answer != 0;
}
