/* Names the code addresses of a recording, and only from a file that is known to be the right one.
 */
#ifndef KYMO_HOST_SYMBOLS_SYMBOLS_H
#define KYMO_HOST_SYMBOLS_SYMBOLS_H

#include "host/decode/recording.h"

struct symbols *symbols_open(const struct recording *recording, struct diagnostics *diagnostics);
void symbols_close(struct symbols *symbols);

/* For another process. It shares the files of `first`, and is closed before that. */
struct symbols *symbols_open_beside(struct symbols *first, const struct recording *recording);

/* False, with an error, where symbols_add_file would be. */
bool check_elf_file(const char *path, struct diagnostics *diagnostics);

/*
 * Takes a file that the user named, also for those that are open beside `symbols`. False, with an
 * error, if it is not a linked ELF file.
 */
bool symbols_add_file(struct symbols *symbols, const char *path);

/*
 * "function at file.c:line"; or with no name, "libz.so+0x1234" or just the address. The text holds
 * until the next call. `is_function` is for the address of a function, as against a place in one.
 */
const char *symbols_describe(struct symbols *symbols, uint64_t address, uint64_t ns,
                             bool is_function);

/* For a frame of a stack: where it was inlined, 1 or more steps out, or NULL. The caller frees it.
 */
char *symbols_describe_caller(struct symbols *symbols, uint64_t address, uint64_t ns,
                              unsigned steps_out);

/* For firmware's fault: false if the user's files show that `call` cannot have led to `pc`. */
bool symbols_may_be_caller(const struct symbols *symbols, uint64_t pc, uint64_t call);

/* A variable's symbol; or with none, module and offset or just the address. The caller frees it. */
char *symbols_describe_data(struct symbols *symbols, uint64_t address, uint64_t ns);

/* For an event whose data is a code address. */
static inline const char *symbols_describe_event(struct symbols *symbols, const struct event *event)
{
    return symbols_describe(symbols, event->data, event->ns,
                            event->role == ROLE_FUNCTION_ENTRY ||
                                event->role == ROLE_FUNCTION_EXIT);
}

/* The file that is known to be that module's, or NULL after a warning. */
struct elf_file *symbols_module_file(struct symbols *symbols, uint32_t module);

/* Warns if the user's file named none of the addresses that were asked for. */
void symbols_finish(const struct symbols *symbols);

#endif
