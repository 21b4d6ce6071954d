/* What the commands share: their options, their input and their exit status. */
#ifndef KYMO_CLI_COMMAND_H
#define KYMO_CLI_COMMAND_H

#include "host/export/check/allow_list.h"
#include "host/export/listing.h"
#include "host/model/fleet.h"
#include "host/profile/session.h"

enum exit_status {
    STATUS_FINE,
    STATUS_NOTHING_USABLE,
    STATUS_USAGE,
    STATUS_DAMAGED,
    STATUS_STALLED
};

/* Each command takes some of these. */
enum option_id {
    OPTION_JSON,
    OPTION_STALL,
    OPTION_FAIL_ON_STALL,
    OPTION_ALLOW,
    OPTION_ALLOW_FROM,
    OPTION_NO_STOP,
    OPTION_SINCE,
    OPTION_UNTIL,
    OPTION_TASK,
    OPTION_EVENT,
    OPTION_HOST,
    OPTION_PORT,
    OPTION_LIMIT,
    OPTION_LOG,
    OPTION_BASE64,
    OPTION_ZLIB,
    OPTION_DEFAULTS,
    OPTION_OUTPUT,
    OPTION_FOLLOW,
    OPTION_DRY_RUN,
    OPTION_TO,
    OPTION_ELF,
    OPTION_CONFIG,
    OPTION_DUMP,
    OPTION_DURATION,
    OPTION_LISTEN,
    OPTION_EVENTS,
    OPTION_ALL_EVENTS,
    OPTION_STALL_LOG,
    OPTION_COUNT
};

#define TAKES(option) (1u << OPTION_##option)
#define TAKES_SOURCE (TAKES(DUMP) | TAKES(DURATION))
#define TAKES_WATCHER (TAKES(STALL) | TAKES(NO_STOP))
#define TAKES_CHECK (TAKES(FAIL_ON_STALL) | TAKES(ALLOW) | TAKES(ALLOW_FROM))
#define TAKES_RANGE (TAKES(SINCE) | TAKES(UNTIL))
#define TAKES_NAMES (TAKES(ELF) | TAKES(CONFIG))

struct options {
    const char *source;
    /* All of them, for SOURCE_MANY and SOURCE_IS_COMMAND. */
    char **sources;
    size_t source_count;
    struct source_choice source_choice;
    bool json;
    uint64_t stall_ns;
    bool fail_on_stall;
    /* A file of --allow-from may have no patterns. */
    bool has_allow_option;
    struct allow_list allowed;
    bool is_dry_run;
    struct time_bound since;
    struct time_bound until;
    struct event_choice choice;
    const char *output;
    const char *to;
    LIST(const char *) elf_files;
    const char *config;
    const char *listen;
    const char *stall_log;
    /* A bit for each kymo_event_class. */
    unsigned event_classes;
    bool keeps_all_events;

    /* The options of RTEMS's converter. The kind of input is detected, whatever its flags say. */
    const char *host;
    uint64_t port;
    bool is_log;
    bool is_encoded;
    bool wants_defaults;
    char *made_source;
};

struct command {
    const char *name;
    const char *summary;
    /* What follows the name in the usage line. */
    const char *synopsis;
    /* Indented lines: a comment and then its command. The tests run each. */
    const char *examples;
    unsigned takes;
    enum {
        SOURCE_NEEDED,
        SOURCE_OPTIONAL,
        SOURCE_MANY,
        SOURCE_IS_COMMAND,
        SOURCE_NONE
    } source_use;
    /* Checks and completes the options. May be NULL. False after usage_error. */
    bool (*check)(struct options *options);
    /* Runs the command. An error or damage in the diagnostics overrides the status it returns. */
    enum exit_status (*run)(struct session *session, const struct options *options);
    /* Returns the final exit status, once everything is printed. May be NULL. */
    int (*finish)(enum exit_status status, const struct options *options);
};

extern const struct command run_program_command;
extern const struct command attach_command;
extern const struct command report_command;
extern const struct command diff_command;
extern const struct command print_command;
extern const struct command convert_command;
extern const struct command save_command;
extern const struct command clean_command;
extern const struct command ps_command;
extern const struct command metrics_command;
extern const struct command top_command;
extern const struct command rtems_record_lttng_command;

/* All of them, in the help's order, and then NULL. */
extern const struct command *const commands[];

/* NULL if there is none. */
const struct command *find_command(const char *name);

/* Returns the value of --to at `index`, or NULL past the last. */
const char *convert_format_name(size_t index);

/* Reads the source. The session is closed after the command has run. */
bool open_session(struct session *session, const struct options *options);

/*
 * Reads and closes one of several sources. Its warnings go to `diagnostics`, and an error only to
 * the fleet. Unless `status` is NULL, the check of --fail-on-stall is applied to that.
 */
void read_into_fleet(struct fleet *fleet, const struct options *options, size_t index,
                     enum exit_status *status, struct diagnostics *diagnostics);

/* `arguments` begin with the command's name. */
int run_command(const struct command *command, int count, char **arguments);

/* Always returns false. */
bool usage_error(const char *format, ...) PRINTF_LIKE(1, 2);

/* Flushes standard output after a help text, and returns the exit status. */
enum exit_status finish_printing(void);

/* Looks in the files of -e. The size is zero if none has a region. */
struct firmware_layout find_firmware_layout(const struct options *options);

#endif
