/* Names the addresses in a recording, and only from files that are known to be the right ones. */
#ifndef KYMO_HOST_SYMBOLS_SYMBOLS_H
#define KYMO_HOST_SYMBOLS_SYMBOLS_H

#include "host/decode/recording.h"
#include "host/model/profile.h"
#include "host/symbols/module.h"

/* One process's modules. With `first`, it shares the files of that one and is closed before it. */
struct symbols *symbols_open(const struct recording *recording, struct symbols *first,
                             struct diagnostics *diagnostics);
void symbols_close(struct symbols *symbols);

/* Checks that symbols_add_file would accept the file, and sets an error if not. */
bool check_elf_file(const char *path, struct diagnostics *diagnostics);

/*
 * Takes a file that the user named, for `first` and all that share its files. False, with an error,
 * if it is not a linked ELF file.
 */
bool symbols_add_file(struct symbols *first, const char *path);

/* Returns at least one frame for an address. The frames are valid until the next call. */
const struct stack *symbols_frames(struct symbols *symbols, struct code_point code,
                                   enum address_kind kind);

/* The innermost of them, for an event whose data is an address of code. */
const struct frame *symbols_event_frame(struct symbols *symbols, const struct event *event);

/* A variable's name; or with none, its module and offset or its address. The caller frees it. */
char *symbols_variable(struct symbols *symbols, uint64_t address);

/* Replaces the stack with one whose frames are named from the files that the user gave. */
void symbols_rename(struct symbols *symbols, const struct stack **stack);

/* The file of the module with that number, or NULL after a warning. */
struct elf_file *symbols_module_file(struct symbols *symbols, uint32_t module);

/* The file, of those that the user named, that has the address; or NULL. */
struct elf_file *symbols_given_file_at(const struct symbols *symbols, uint64_t address);

/* For a firmware fault: false if the user's files show that `call` cannot have led to `pc`. */
bool symbols_may_be_caller(const struct symbols *symbols, uint64_t pc, uint64_t call);

/* Warns, once, if the user's files named none of the addresses that were asked for. */
void symbols_finish(struct symbols *symbols);

/* The stack of a fatal error, or NULL. The caller releases it. */
const struct stack *find_fatal_stack(const struct recording *recording, struct symbols *symbols,
                                     const struct fatal *fatal);

#endif
