/* Unwinds a thread's stack from its registers and stack memory. */
#ifndef KYMO_HOST_SYMBOLS_UNWIND_H
#define KYMO_HOST_SYMBOLS_UNWIND_H

#include "host/symbols/elf_file.h"
#include "host/util/memory.h"

#define REGISTERS_MAX 32u

/* Registers have their DWARF numbers. */
struct machine {
    const char *name;
    unsigned registers;
    unsigned stack_register;
    unsigned frame_register;
    /* Where a call puts its return address, or 0 if that is on the stack. */
    unsigned link_register;
    unsigned word_size;
    /* The bits outside this mask hold a return address's pointer authentication code. */
    uint64_t address_mask;
};

/* Returns NULL for an architecture that cannot be unwound. `name` may be NULL. */
const struct machine *find_machine(const char *name);

struct registers {
    uint64_t pc;
    /* The pc follows a call, which may be the last instruction of its function. */
    bool is_after_call;
    /* A bit is set for each of `values` that is valid. */
    uint32_t known;
    uint64_t values[REGISTERS_MAX];
};

static inline void set_register(struct registers *registers, unsigned number, uint64_t value)
{
    registers->values[number] = value;
    registers->known |= 1u << number;
}

static inline bool has_register(const struct registers *registers, uint64_t number)
{
    return number < REGISTERS_MAX && (registers->known >> number & 1) != 0;
}

struct code_place {
    bool is_code;
    /* NULL if no file is available. */
    struct elf_file *file;
    /* Subtract this from an address in memory to get the address in the ELF file. */
    uint64_t bias;
};

/* A thread to unwind. */
struct unwind_source {
    const struct machine *machine;
    bool (*read_word)(void *context, uint64_t address, uint64_t *value);
    struct code_place (*locate)(void *context, uint64_t address);
    /* NULL where the code cannot be read. Then no guess could be checked, and none is made. */
    bool (*read_code)(void *context, uint64_t address, void *bytes, size_t size);
    void *context;
};

#define BACKTRACE_MAX 4096u

struct native_frame {
    /* A caller's address is inside its call. */
    uint64_t address;
    /* Each is 0 if it is not known. */
    uint64_t stack_pointer;
    uint64_t frame_pointer;
    /* Its code has call frame information. */
    bool has_rule;
};

struct backtrace {
    /* Innermost first. The user frees the list. */
    LIST(struct native_frame) frames;
    /* It reaches the thread's first function. */
    bool is_whole;
};

/* Adds the frames, from the frame of `registers` outwards. */
void unwind(const struct unwind_source *source, struct registers registers,
            struct backtrace *trace);

/* The rest are single steps, from a frame's registers to its caller's. */

enum step_result {
    STEP_TO_CALLER,
    /* The frame was a signal's, and its "caller" is what that interrupted. */
    STEP_OUT_OF_SIGNAL,
    /* It is the first function of its thread or fiber. */
    STEP_OUTERMOST,
    STEP_NO_RULE,
    /* The rule needs a register or a word that is not known. */
    STEP_LACKS_VALUE
};

/* Steps by call frame information. `caller` is valid only after the first two results. */
enum step_result step_by_rule(const struct unwind_source *source, const struct registers *frame,
                              struct registers *caller);

/* How many bytes of registers the frame's function has saved just below its frame pointer. */
uint64_t bytes_saved_in_frame(const struct unwind_source *source, const struct registers *frame);

/* For code without rules that keeps a chain of frame pointers, as generated code mostly does. */
bool step_by_frame_pointer(const struct unwind_source *source, const struct registers *frame,
                           struct registers *caller);

/* For code with neither, as musl's: finds the return address of a call that leads there. */
bool step_by_scan(const struct unwind_source *source, const struct registers *frame, bool has_rule,
                  struct registers *caller);

/* Searches the stack for the frame pointer, which /proc does not give for a blocked thread. */
bool step_by_search(const struct unwind_source *source, const struct registers *frame,
                    struct registers *caller);

/* The first part of that search, which looks only where an x86-64 prologue says. */
bool step_by_prologue(const struct unwind_source *source, const struct registers *frame,
                      struct registers *caller);

/*
 * Whether the x86-64 function at `start` may take more stack before `pc`: by alloca, or a page at a
 * time.
 */
bool may_grow_frame(const struct unwind_source *source, uint64_t start, uint64_t pc);

/*
 * On AArch64 a function that calls no other keeps its return address in a register, which /proc
 * does not show. The nearest frame record is then its caller's.
 */
bool step_past_leaf(const struct unwind_source *source, const struct registers *frame,
                    struct registers *caller);

#endif
