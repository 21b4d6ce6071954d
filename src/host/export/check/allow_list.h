/* The patterns of --allow and --allow-from, and the names that they are matched against. */
#ifndef KYMO_HOST_EXPORT_CHECK_ALLOW_LIST_H
#define KYMO_HOST_EXPORT_CHECK_ALLOW_LIST_H

#include "host/model/frame.h"
#include "host/util/diagnostics.h"
#include "host/util/id_map.h"

#include <stdio.h>

struct allow_pattern {
    char *text;
    bool has_matched;
};

/* It starts as zeros. */
struct allow_list {
    LIST(struct allow_pattern) patterns;
    /* By its hash, whether each frame that has been asked about is allowed. */
    struct id_map answers;
};

void allow_list_add(struct allow_list *list, const char *pattern);

/* Adds a pattern for each line that is not blank or a comment. False on an error. */
bool allow_list_read(struct allow_list *list, const char *path, struct diagnostics *diagnostics);

void allow_list_free(struct allow_list *list);

/* These mark every pattern that matches. A stack, which may be NULL, needs only one such frame. */
bool allows_name(struct allow_list *list, const char *name);
bool allows_stack(struct allow_list *list, const struct stack *stack);

/* The name by which to allow a frame: its function, or else its place. The caller frees it. */
char *name_to_allow(const struct frame *frame);

/* Prints " --allow 'PATTERN'", quoted for a shell, with a pattern that matches only this name. */
void print_allow_option(const char *name, FILE *out);

#endif
