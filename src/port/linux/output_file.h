/* A file that appears whole or not at all, made with nothing that a signal handler may not call. */
#ifndef KYMO_PORT_OUTPUT_FILE_H
#define KYMO_PORT_OUTPUT_FILE_H

#include <limits.h>
#include <stddef.h>

struct kymo_output_file {
    int descriptor;
    char path[PATH_MAX];
    /* Empty for a pipe or a device, which is written directly. */
    char temporary[PATH_MAX];
};

/* These return 0 or a negative errno value. */
int kymo_output_open(struct kymo_output_file *file, const char *path);
int kymo_output_write(const struct kymo_output_file *file, const void *bytes, size_t size);

/* Puts the file in place if `result` is 0, else removes it. Returns the result in the end. */
int kymo_output_close(const struct kymo_output_file *file, int result);

#endif
