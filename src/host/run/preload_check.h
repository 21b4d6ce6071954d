/* Programs that the loader will not put the agent into. */
#ifndef KYMO_HOST_RUN_PRELOAD_CHECK_H
#define KYMO_HOST_RUN_PRELOAD_CHECK_H

#include <stdbool.h>

/*
 * Looks for `command` as execvp does, and follows a script to its interpreter. Gives a sentence on
 * why that cannot be watched, which the caller frees, or NULL. `*is_foreign` says that its loader
 * would even complain of the agent, or fail.
 */
char *find_obstacle(const char *command, bool *is_foreign);

/* The same sentence for the program at `path`, which it calls `name`. */
char *obstacle_in(const char *path, const char *name);

#endif
