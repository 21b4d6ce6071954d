/* Opens a connection to a record server or to a serial device. */
#ifndef KYMO_HOST_INPUT_CONNECT_H
#define KYMO_HOST_INPUT_CONNECT_H

#include "host/util/diagnostics.h"

#define TCP_SCHEME "tcp://"

/* `address` is HOST:PORT or [IPV6]:PORT; the port is 1234 if left out. Returns a socket, or -1. */
int connect_to_server(const char *address, struct diagnostics *diagnostics);

/* Splits such an address in place. Returns false if it is not valid. */
bool split_address(char *text, const char **host, const char **port);

/*
 * Opens a terminal device other than the user's own, and makes it raw at the speed that it has.
 * Returns -1, without an error, for anything else.
 */
int open_serial_device(const char *path);

#endif
