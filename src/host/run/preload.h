/* Finds the agent's libraries, sets the command's environment, and checks that it can preload. */
#ifndef KYMO_HOST_RUN_PRELOAD_H
#define KYMO_HOST_RUN_PRELOAD_H

#include "host/run/pools.h"

/* The names that --events takes. Each class's library is named after it. */
extern const char *const event_class_names[KYMO_EVENT_CLASSES];

/* The caller frees both strings. */
struct agent_files {
    /* The value for LD_PRELOAD: the agent, a library for each class, then the existing value. */
    char *preloads;
    /* The path of signal-witness. */
    char *witness;
};

/* `classes` has a bit for each kymo_event_class. On an error, `preloads` is NULL. */
struct agent_files find_agent_files(unsigned classes, struct diagnostics *diagnostics);

/* What kymo works out once, and passes to every agent in the environment. */
struct agent_settings {
    const struct registry *registry;
    /* The value for LD_PRELOAD, or NULL to leave it unchanged. */
    const char *preloads;
    /* Indexed by enum kymo_run_setting. */
    uint64_t numbers[KYMO_RUN_SETTINGS];
};

/* Fills in the number of seccomp filters, the counter's frequency and the number of processors. */
void measure_machine(struct agent_settings *settings);

/* Sets KYMO_RUN and LD_PRELOAD. This is an environment_setter, and `context` is the settings. */
void put_agent_settings(void *context, pid_t watcher);

/*
 * Finds `command` as execvp does, and follows a script to its interpreter. Returns a sentence that
 * says why the agent cannot be preloaded, which the caller frees, or NULL if it can. `*is_foreign`
 * is set for another architecture's program, whose loader would complain of the agent or fail.
 */
char *check_preload(const char *command, bool *is_foreign);

/* The same for the program at `path`. The sentence calls it `name`. */
char *check_preload_of_file(const char *path, const char *name);

/* False if an inherited seccomp filter forbids a system call that kymo or the agent needs. */
bool seccomp_allows_watching(void);

#endif
