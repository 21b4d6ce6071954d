/* What the files of the observer share. */
#ifndef KYMO_HOST_SAMPLER_OUTSIDE_THREADS_H
#define KYMO_HOST_SAMPLER_OUTSIDE_THREADS_H

#include "host/region/mirror.h"
#include "host/sampler/outside/breakpoint.h"
#include "host/sampler/outside/observer.h"
#include "idle/model.h"

/* Any system call that is none of enum kymo_wait_kind. */
#define OTHER_CALL (KYMO_NAP + 1)

/* A call that a thread was seen in. */
struct seen_wait {
    unsigned kind;
    /* That of the set, or the first of a list, or KYMO_NO_DESCRIPTOR. */
    int descriptor;
    bool has_several;
    bool may_block;
    /* It is a pselect, which a signal can end with no descriptor to tell of it. */
    bool awaits_signals;
    uint64_t list;
    uint64_t depth;
};

static inline bool is_set_wait(const struct seen_wait *wait)
{
    return wait->kind <= KYMO_RING;
}

/* An epoll or an io_uring that the process has open. */
struct kernel_set {
    unsigned kind;
    int descriptor;
};

typedef LIST(struct kernel_set) set_list;

/* A processor has at least this many breakpoints. */
#define WAIT_POINTS 4u

/* An instruction that a loop passes on its way into its wait. */
struct wait_point {
    uint64_t address;
    /* The system call that the function there makes, or one of those below. */
    long call;
    struct breakpoint breakpoint;
};

enum {
    /* It is a system call's own instruction, which other calls may share. */
    AT_SYSTEM_CALL = -2,
    /* It loads the number of a wait. From here on, a hit has no wait's arguments. */
    AT_NUMBER = -3,
    /* It accepts a client. A busy server may take one after another, and poll only when none is
     * left. */
    AT_ACCEPT = -4
};

/* Whether an AArch64 instruction moves a constant to x8, which has a system call's number. */
static inline bool loads_call_number(uint32_t instruction)
{
    return (instruction & 0x7fe0001fu) == 0x52800008u;
}

struct wait_points {
    /* The one that was hit last comes first. */
    struct wait_point items[WAIT_POINTS];
    size_t count;
};

struct observed_thread {
    struct thread_id id;
    char name[16];
    /* Its syscall and schedstat files, which stay open while it has a loop. Otherwise -1. */
    int files[2];

    /* The latest look. A running thread's call is OTHER_CALL. */
    uint64_t looked_ns;
    /* The latest look that found it to have run. */
    uint64_t moved_ns;
    struct schedule schedule;
    /* How long it has run since the look before, if it was asleep then and has woken only once. */
    uint64_t awake_ns;
    bool is_running;
    bool has_run;
    bool is_unread;
    struct kernel_entry entry;
    struct seen_wait call;

    /* When it is next searched for a loop, and the time after that until the next search. */
    uint64_t search_ns;
    uint64_t search_interval_ns;
    struct wait_points points;
    /* The kind of wait that its stack showed at that search. */
    unsigned trap_kind;
    bool is_peer;
    /* How many looks in a row have found it in a run, and how many turns of a young loop were seen.
     */
    uint32_t busy_looks;
    uint32_t turns;

    /* The rest is for a thread with an executor. It is NO_INDEX for any other. */
    uint32_t executor;
    /* The loop's wait. Its depth is 0 until it is seen, and its kind OTHER_CALL with no loop. */
    struct seen_wait own;
    bool has_blocked;
    bool is_resting;
    bool was_napping;
    bool is_in_shutdown;
    /* A breakpoint on a function has seen its wait. */
    bool has_hit;
    /* A turn of the loop since the latest look would have been noticed. */
    bool is_covered;
    /* The depths of its nap, and of the latest park that `is_resting` was decided for. */
    uint64_t nap_depth;
    uint64_t park_depth;
    /* How many completions it had taken from its ring. */
    uint64_t completions;
    /* The part of its schedule that is in its executor's totals. */
    struct schedule billed;
    /* The latest time at which it is known to have been at its wait. */
    uint64_t waited_ns;
    /* How far off the start of its run may be. */
    uint64_t start_error_ns;
};

struct observer {
    struct sampled_process *process;
    const struct watch *watch;
    /* The process's "mem" file. */
    int memory;
    uint64_t look_ns;
    uint64_t began_ns;
    uint64_t due_ns;
    uint64_t listed_ns;
    bool has_breakpoints;
    bool is_older;
    bool has_ended;
    LIST(struct observed_thread) threads;

    /* As of the latest search for hung loops: all sets, and those that no thread was seen at. */
    set_list sets;
    set_list unserved;
    uint64_t sets_listed_ns;
    uint32_t searches;

    /* The inodes of the sockets that listen in its network namespace. */
    struct id_map listeners;
    uint64_t listeners_listed_ns;
    /* One of its listening sockets, whose inode is 0 with none, and when that was found closed. */
    int listener;
    uint64_t listener_inode;
    uint64_t closed_ns;

    /* The largest error of a stall's length, and the time in which a loop may have been stalled. */
    uint64_t precision_ns;
    uint64_t undecided_ns;
    uint64_t loops_left_out;
};

/* calls.c says what a thread is doing. */

/* Returns false if the thread is gone. */
bool read_thread(struct observer *observer, struct observed_thread *thread);

struct seen_wait decode_call(struct observer *observer, const struct kernel_entry *entry);

/* The system call of a function that waits for a loop's set, or NO_CALL. */
long call_of_function(const char *name);
unsigned kind_of_call(long call);

/* The function that has this index among those, or NULL past the last. */
const char *wait_function(size_t index);

bool is_own_wait(struct observer *observer, const struct observed_thread *thread,
                 const struct seen_wait *wait);

/* Whether a thread that has no loop begins one with this wait. */
bool is_loop_wait(struct observer *observer, const struct observed_thread *thread,
                  const struct seen_wait *wait);

/* The kind of a descriptor's set, or OTHER_CALL. */
unsigned kind_of_descriptor(pid_t thread, int descriptor);
void list_sets(struct observer *observer);

void find_listener(struct observer *observer);

/* Whether the process has just stopped listening, as a server does first when it is told to end. */
bool is_shutting_down(struct observer *observer);

/* How many completions the thread has taken from its ring. */
uint64_t count_completions(const struct observed_thread *thread);

/* loop_code.c reads the code that a thread is in. */

/* Makes the sampler's shared reader one of this process's memory, and returns it. */
struct remote_memory *memory_of(struct observer *observer);

/* Reads the process's mappings again if they are old. */
void refresh_code_map(struct observer *observer, struct thread_id id);

void add_wait_point(struct wait_points *points, uint64_t address, long call);

/* Adds the functions that make a wait of this kind. */
void add_wait_functions(struct observer *observer, unsigned kind, struct wait_points *points);

void add_accept_functions(struct observer *observer, struct wait_points *points);

/* What a stack shows of a loop that it is inside. */
struct loop_signs {
    /* The kind of that loop's wait, or OTHER_CALL if it shows none. */
    unsigned kind;
    /* It is inside the same library's loop twice. */
    bool is_nested;
    bool has_scripts;
    /* The code is too large to be searched at once, so the question must be asked again. */
    bool is_unfinished;
};

/*
 * Adds the instructions that lead into the loop's wait and are in no named function. Unless
 * `is_urgent`, it returns in time for the next look.
 */
struct loop_signs find_loop_signs(struct observer *observer, struct observed_thread *thread,
                                  bool is_urgent);

/* search.c finds the threads that have loops. */

void list_threads(struct observer *observer);

/* For a thread with no loop, which has just been read. */
void search_thread(struct observer *observer, struct observed_thread *thread);

/* Finds the loops that were stuck before kymo came, if that is due. */
void search_hung_loops(struct observer *observer);

/* Whether the thread is a worker of a pool, and its park is where it waits for a job. */
bool is_resting(struct observer *observer, struct observed_thread *thread);

/* Whether a thread with no loop has the name of one that has, and so may take turns with it. */
bool is_peer_of_loop(const struct observer *observer, const struct observed_thread *thread);

/* runs.c cuts a loop's time into runs. */

void begin_loop(struct observer *observer, struct observed_thread *thread, struct seen_wait own);
void end_loop(struct observer *observer, struct observed_thread *thread);
void close_breakpoints(struct observed_thread *thread);
bool arm_breakpoints(const struct observer *observer, struct observed_thread *thread, size_t count,
                     uint32_t hits);

/* The wait that a hit stands for. */
struct seen_wait decode_hit(struct observer *observer, const struct observed_thread *thread,
                            const struct wait_point *point, struct hit *hit);

/* For a thread with a loop, which has just been read. `before_ns` is the look before. */
void follow_loop(struct observer *observer, struct observed_thread *thread, uint64_t before_ns);

static inline bool has_loop(const struct observed_thread *thread)
{
    return thread->executor != NO_INDEX && thread->own.kind != OTHER_CALL;
}

static inline bool is_main_thread(const struct observed_thread *thread)
{
    return thread->id.thread == thread->id.process;
}

#endif
