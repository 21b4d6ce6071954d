/* Loads the example server on loopback, then tells it to quit. Reads the port from standard input.
 */
#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define CLIENTS 4
#define REQUESTS 10000

static struct sockaddr_in server = {.sin_family = AF_INET};

static int connect_to_server(void)
{
    int connection = socket(AF_INET, SOCK_STREAM, 0);

    if (connection < 0 || connect(connection, (struct sockaddr *)&server, sizeof server) != 0) {
        perror("load: cannot connect");
        exit(1);
    }
    return connection;
}

/* Asks for the status, and once for the slow export. */
static void *run_client(void *slow_request)
{
    int connection = connect_to_server();

    for (int i = 0; i < REQUESTS; i++) {
        char byte = i == *(const int *)slow_request ? 'e' : 's';

        if (send(connection, &byte, 1, MSG_NOSIGNAL) != 1 || recv(connection, &byte, 1, 0) != 1) {
            fputs("load: the server went away\n", stderr);
            exit(1);
        }
    }
    close(connection);
    return NULL;
}

int main(void)
{
    pthread_t clients[CLIENTS];
    int slow_requests[CLIENTS];
    char port[16];

    if (fgets(port, sizeof port, stdin) == NULL)
        return 1;
    server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    server.sin_port = htons((uint16_t)strtoul(port, NULL, 10));
    for (int i = 0; i < CLIENTS; i++) {
        slow_requests[i] = (i + 1) * REQUESTS / (CLIENTS + 1);
        if (pthread_create(&clients[i], NULL, run_client, &slow_requests[i]) != 0)
            return 1;
    }
    for (int i = 0; i < CLIENTS; i++)
        pthread_join(clients[i], NULL);
    return send(connect_to_server(), "q", 1, MSG_NOSIGNAL) != 1;
}
