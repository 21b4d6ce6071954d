/* Ten turns of a loop with a lock and a socket. It needs no memory, so it fails only if the agent
 * fails it. */
#include <pthread.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

int main(void)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    struct epoll_event event = {.events = EPOLLIN};
    int poller = epoll_create1(0);
    int pair[2];
    char byte = 0;

    if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) != 0 ||
        epoll_ctl(poller, EPOLL_CTL_ADD, pair[0], &event) != 0)
        return 2;
    for (int turn = 0; turn < 10; turn++) {
        if (write(pair[1], &byte, 1) != 1 || epoll_wait(poller, &event, 1, -1) != 1 ||
            pthread_mutex_lock(&mutex) != 0 || read(pair[0], &byte, 1) != 1 ||
            pthread_mutex_unlock(&mutex) != 0)
            return 2;
    }
    return write(STDOUT_FILENO, "done\n", 5) != 5;
}
