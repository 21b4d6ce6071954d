/* The report, as text and as JSON. Each part covers all the processes from `first` on. */
#ifndef KYMO_HOST_EXPORT_REPORT_REPORT_H
#define KYMO_HOST_EXPORT_REPORT_REPORT_H

#include "host/export/json.h"
#include "host/export/words.h"
#include "host/model/fleet.h"
#include "host/util/diagnostics.h"
#include "host/util/table.h"

/* `source` is the name that the user gave. */
void write_text_report(const struct profile *profile, const char *source,
                       const struct diagnostics *diagnostics, FILE *out);

/*
 * `list_bytes_max` is SIZE_MAX for the whole report. Anything less gives a brief one for the page,
 * with shorter frames, no profiles, and `rows_left_out` for the lists that were cut.
 */
void write_json_report(const struct profile *profile, const struct diagnostics *diagnostics,
                       size_t list_bytes_max, FILE *file);

/* The same for several recordings, and for the changes from one to another. */
void write_fleet_text(const struct fleet *fleet, FILE *out);
void write_fleet_json(const struct fleet *fleet, const struct diagnostics *diagnostics, FILE *file);
void write_changes_text(const struct fleet fleets[2], const change_list *changes, FILE *out);
void write_changes_json(const struct fleet fleets[2], const change_list *changes,
                        const struct diagnostics *diagnostics, FILE *file);

/* Names the recorded program, as in the text report's first line. The caller frees it. */
char *report_title(const struct profile *first);

/* The parts of the text report. Each prints nothing if it has nothing to say. */
void print_stalls(const struct profile *first, FILE *out);
void print_problems(const struct profile *first, FILE *out);
void print_task_states(const struct profile *first, FILE *out);
void print_interrupts(const struct profile *first, FILE *out);
void print_delays(const struct profile *first, FILE *out);
void print_processes(const struct profile *first, FILE *out);
void print_executors(const struct profile *first, FILE *out);
void print_fibers(const struct profile *first, FILE *out);
void print_locks(const struct profile *first, FILE *out);
void print_usage(const struct profile *first, FILE *out);
void print_endings(const struct profile *first, FILE *out);

void print_stall_group(const struct merged_group *group, FILE *out);

/* Prints how one process ended, with at most `frames` frames of its stack. */
void print_ending(const struct profile *profile, size_t frames, FILE *out);

/*
 * Prints a stack's trunk up to the frame `end`. A frame that is repeated comes once, with a count.
 * Returns how many lines were over `most`.
 */
size_t print_frames(const struct stack *stack, uint32_t end, size_t most, int indent, FILE *out);

/* "parser 60% in 3 runs, interrupt 7 40% in 12 runs". The caller frees it. */
char *shares_text(const struct profile *profile, const struct task_share shares[SHARES_KEPT],
                  uint64_t whole_ns, bool is_estimate);

/* "nginx, pid 42". The caller frees it. */
char *process_label(const struct process *process);

/*
 * A table that begins with a column of pids if there are several processes. `alignments` has that
 * column either way, and `headings` does not.
 */
struct table table_of_processes(const struct profile *first, const char *alignments,
                                const char *headings);

/* Adds the cell of that column, if there is one. */
void table_add_pid(struct table *table, const struct profile *profile);

/* The parts of the JSON report. */
void write_stall_members(const struct profile *first, struct json_document *out);
void write_scheduling_members(const struct profile *first, struct json_document *out);
void write_usage_members(const struct profile *first, struct json_document *out);
void write_warnings(const struct diagnostics *diagnostics, struct json_document *out);

/* A brief one has shorter frames and no profile. */
json_object *stall_object(const struct stall *stall, const char *task, const char *executor,
                          uint64_t unix_ns, bool is_brief);
json_object *stall_group_object(const struct merged_group *group, bool is_brief);

/* Makes the row for the item at `index` in one of a profile's lists. */
typedef json_object *row_maker(const struct profile *profile, size_t index);

row_maker lock_object;
row_maker process_object;
row_maker fiber_group_object;

/* Writes the list of the first `most` rows of a kind. */
void write_rows(const struct profile *first, const char *key, enum row_kind kind, size_t most,
                row_maker *make, struct json_document *out);

/* Adds "pid" if the process has one, and returns the row. */
json_object *with_pid(const struct profile *profile, json_object *row);

/* A stack's frames from `first` on, as texts and as objects. The stack may be NULL. */
json_object *stack_list(const struct stack *stack, uint32_t first);
json_object *frames_list(const struct stack *stack, uint32_t first, bool is_brief);

/* Returns NULL, which is JSON's null, if the process had no fatal error. */
json_object *fatal_object(const struct profile *profile);

json_object *pool_object(const struct kymo_stack_pool_snapshot *pool);

/* Adds to an event's row what its data says of a fiber. */
void add_fiber_members(json_object *row, const struct target *target, const struct event *event);

/* How firmware's recording ends, in the words that docs/commands.md lists. */
const char *firmware_state(const struct profile *profile);

#endif
