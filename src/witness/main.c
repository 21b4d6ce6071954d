/*
 * signal-witness: tells kymo run of each signal that it gets, so that kymo can tell one that was
 * for a whole group from one for itself alone. It starts with all signals blocked, and its standard
 * input is a socket. It is a program apart, so that killing kymo by name does not reach it.
 */
#include "format/witness.h"

#include <poll.h>
#include <unistd.h>

int main(void)
{
    struct signalfd_siginfo details;
    sigset_t all;
    char question;

    sigfillset(&all);

    struct pollfd waits[] = {{STDIN_FILENO, POLLIN, 0},
                             {signalfd(-1, &all, SFD_NONBLOCK), POLLIN, 0}};

    for (;;) {
        if (poll(waits, 2, -1) <= 0)
            continue;
        if (waits[0].revents != 0 && read(STDIN_FILENO, &question, 1) != 1)
            return 0;
        while (read(waits[1].fd, &details, sizeof details) > 0) {
            /* Signals from kymo are left out, since it sends one only to continue this process. */
            if ((pid_t)details.ssi_pid != getppid())
                (void)!write(STDIN_FILENO, &(uint8_t){kymo_signal_kind(&details)}, 1);
        }
        /* The zero byte says that every signal from before the question has been reported. */
        if (waits[0].revents != 0)
            (void)!write(STDIN_FILENO, "", 1);
    }
}
