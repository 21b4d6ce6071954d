/* What the watcher found out about stalls, as a stream's notes give it. */
#ifndef KYMO_HOST_NOTED_STALLS_H
#define KYMO_HOST_NOTED_STALLS_H

#include "format/note.h"
#include "host/util/memory.h"

#define STALL_FRAMES_MAX 256u

enum stall_cause {
    CAUSE_UNKNOWN,
    CAUSE_COMPUTING,
    CAUSE_BLOCKED,
    CAUSE_DESCHEDULED,
    STALL_CAUSES
};

/* Why a stall has no stack. */
enum stack_obstacle {
    /* The process is of another pid namespace or architecture. */
    OBSTACLE_FOREIGN = 1,
    OBSTACLE_NO_ACCESS = 2,
    /* Only in older recordings, as two bits: a running thread needed perf events or ptrace. */
    OBSTACLE_NO_PERF = 4 | 8,
    /* perf events were allowed for the program's own code only, and it was in the kernel. */
    OBSTACLE_IN_KERNEL = 16,
    /* A running thread gave no perf sample, and its stack was not found or told nothing. */
    OBSTACLE_NOT_INFERRED = 32
};

/* The flags of a stall's note. */
#define STALL_IS_OPEN 1u
#define STALL_IS_BETWEEN_RUNS 2u

/* The flags of a stack's note. */
#define STACK_IS_TRUNCATED 1u
#define STACK_IS_UNCERTAIN 2u

struct stall_frame {
    char *text;
    /* The same for all places in one function, in any process. */
    uint32_t function;
    /* It is of the C library, the kernel or kymo, and so says little of the program. */
    bool is_runtime;
};

struct stall_stack {
    /* Innermost first. Empty if there was no sample. */
    LIST(struct stall_frame) frames;
    /* So many of the first varied from sample to sample. The rest are its trunk. */
    uint32_t passing_frames;
    bool is_truncated;
    /* It was inferred without the thread's registers, so a frame may be of a call that was over. */
    bool is_uncertain;
};

struct explanation {
    enum stall_cause cause;
    /* What it was blocked in: a system call or "page fault". Else empty. */
    char call[32];
    struct stall_stack stack;
};

struct noted_stall {
    uint32_t executor;
    uint32_t node;
    uint64_t start_ns;
    uint64_t duration_ns;
    uint32_t flags;
    uint32_t samples;
    struct explanation why;
};

/* Of the stalls of a node that have one cause and one trunk. */
struct stall_sum {
    uint32_t node;
    uint64_t count;
    uint64_t total_ns;
    uint64_t longest_ns;
    /* That of the longest. */
    struct explanation why;
};

/* The stacks borrow their texts from `frames`, and the explanations their lists from `stacks`. */
struct noted_stalls {
    bool was_watched;
    uint64_t stall_ns;
    /* Of enum stack_obstacle. */
    uint32_t obstacles;
    LIST(struct stall_frame) frames;
    LIST(struct stall_stack) stacks;
    LIST(struct noted_stall) stalls;
    LIST(struct stall_sum) sums;
};

/* Takes the fields after a note's kind. */
void parse_stalls(struct noted_stalls *noted, uint64_t kind, struct kymo_note_parser *parser);
void noted_stalls_free(struct noted_stalls *noted);

/* Whether two runs of an executor, dated in different ways, are the same. */
bool are_one_run(uint64_t start_ns, uint64_t duration_ns, uint64_t other_start_ns,
                 uint64_t other_duration_ns);

static inline size_t trunk_size(const struct stall_stack *stack)
{
    return stack->frames.count - stack->passing_frames;
}

/* Whether the functions of one trunk are the outermost of the other. */
bool is_start_of_trunk(const struct stall_stack *start, const struct stall_stack *stack);

/* Whether the cause, the call and the trunk are the same. */
bool is_same_explanation(const struct explanation *one, const struct explanation *other);

#endif
