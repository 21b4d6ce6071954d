/* A process ends with its last thread, and the server's must not count. */
#ifndef KYMO_PORT_SERVER_LAST_THREAD_H
#define KYMO_PORT_SERVER_LAST_THREAD_H

#include <sys/types.h>

/* For the thread that has just started the server. */
void kymo_exit_with_last_thread(pid_t server_thread);

#endif
