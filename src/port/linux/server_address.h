/* From the text of an address to a socket that listens there. */
#ifndef KYMO_PORT_SERVER_ADDRESS_H
#define KYMO_PORT_SERVER_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

union kymo_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

bool kymo_parse_address(const char *text, union kymo_address *address);
uint16_t kymo_address_port(const union kymo_address *address);

/* Returns the socket, and fills in the port that it got; or a negative errno value. */
int kymo_listen_at(union kymo_address *address);

#endif
