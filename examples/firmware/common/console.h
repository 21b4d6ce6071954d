/* Text on the UART. */
#ifndef CONSOLE_H
#define CONSOLE_H

#include <stddef.h>
#include <stdint.h>

void print(const char *text);
void print_number(uint64_t number);

/* For kymo_dump. It polls, so it works in a fault handler. */
int print_dump_line(void *context, const char *line, size_t size);

#endif
