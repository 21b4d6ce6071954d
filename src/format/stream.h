/* The bytes of a record stream, shared by target and host. docs/format.md describes them. */
#ifndef KYMO_FORMAT_STREAM_H
#define KYMO_FORMAT_STREAM_H

#include <kymo/events.h>

#include <stdbool.h>
#include <stdint.h>

#define KYMO_STREAM_LE_32 0x11111111u
#define KYMO_STREAM_LE_64 0x22222222u
#define KYMO_STREAM_BE_32 0x33333333u
#define KYMO_STREAM_BE_64 0x44444444u
#define KYMO_STREAM_MAGIC 0x82e14ec1u
#define KYMO_STREAM_PREFIX_SIZE 8u
#define KYMO_STREAM_VERSION 10u

#define KYMO_EVENT_BITS 10u
#define KYMO_TIME_WRAP (UINT32_C(1) << 22)
#define KYMO_TIME_MASK (KYMO_TIME_WRAP - 1)

/* The time field of the events up to this one means nothing. */
#define KYMO_LAST_TIMELESS_EVENT KYMO_EVENT_VERSION_CONTROL_KEY

/* Version 9 frames a chunk with these two, which version 10 dropped. */
#define KYMO_V9_PER_CPU_HEAD 111u
#define KYMO_V9_PER_CPU_TAIL 113u

/* kymo's streams have TOOLS set to the prefix and the version of its additions. */
#define KYMO_TOOLS_PREFIX "kymo "
#define KYMO_RECORDING_VERSION "1"

#define KYMO_FIRST_OWN_EVENT 480u

enum {
#define OWN_EVENT(name, number) KYMO_OWN_##name = (number),
#include "format/events.def"
};

/* The data of SYNC: "kymo". */
#define KYMO_SYNC_MAGIC 0x6f6d796bu
#define KYMO_SYNC_ITEMS 3u

/* The most items from the end of one sync record to the end of the next. */
#define KYMO_BLOCK_ITEMS 2048u

/* The nodes that every recording has. */
enum {
    KYMO_NODE_UNNAMED,
    KYMO_NODE_OTHER,
    KYMO_NODE_SELF,
    KYMO_BUILT_IN_NODES
};

/* The set of the executor that runs kymo's own work. */
#define KYMO_SET_OF_SELF 0xfffdu

/*
 * The executors of these two sets run the default set's nodes, and a program's sets are below them.
 * The first exist so that a task can block, as a dedicated fiber group does. The second are the
 * agent's threads that may wait for their turn at an epoll inside a run, where only samples show
 * it.
 */
#define KYMO_SET_OF_BLOCKING 0xfffcu
#define KYMO_SET_OF_TURNS 0xfffbu

/* Length alone makes no run or pass of such an executor too long. */
static inline bool kymo_may_block(uint32_t set)
{
    return set == KYMO_SET_OF_BLOCKING || set == KYMO_SET_OF_TURNS;
}

/* What an executor is doing. */
enum kymo_phase {
    KYMO_PHASE_UNSTARTED,
    KYMO_PHASE_IDLE,
    KYMO_PHASE_RUNNING,
    KYMO_PHASE_BETWEEN_RUNS,
    /* It stands for all executors past the limit, and has only their runs that have ended. */
    KYMO_PHASE_SHARED
};

/* Why a fiber's run ended. It is in the upper half of RUN_END's data. */
enum kymo_reason {
    KYMO_REASON_UNKNOWN,
    KYMO_REASON_YIELD,
    KYMO_REASON_END,
    KYMO_REASON_MIGRATION,
    KYMO_REASON_SLEEP,
    KYMO_REASON_JOIN,
    KYMO_REASON_SEND,
    KYMO_REASON_RECEIVE,
    KYMO_REASON_MUTEX,
    KYMO_REASON_CONDITION,
    KYMO_REASON_DESCRIPTOR,
    KYMO_REASON_FILE,
    KYMO_REASON_FILE_QUEUE,
    KYMO_REASONS
};

/* Things that the recorder could not do, each counted so that a report can say so. */
enum kymo_shortfall {
    KYMO_SHORT_OF_EXECUTORS,
    KYMO_SHORT_OF_NODES,
    KYMO_SHORT_OF_TASKS,
    KYMO_SHORT_OF_CELLS,
    KYMO_SHORT_OF_MODULES,
    KYMO_SHORT_OF_NESTING,
    KYMO_UNPAIRED_HOOKS,
    KYMO_UNREADABLE_TOTALS,
    KYMO_SHORT_OF_NAMES,
    KYMO_UNFINISHED_INTERRUPTS,
    KYMO_SHORTFALL_KINDS
};

/* The tables of what took longest. */
enum kymo_holdup_kind {
    KYMO_LONG_RUNS,
    KYMO_LONG_PASSES,
    KYMO_LONG_WAITS,
    /* The latest runs over the default threshold, whether or not they are among the longest. */
    KYMO_RECENT_STALLS,
    KYMO_HOLDUP_KINDS
};

/* The nodes that are kept with a long pass. */
#define KYMO_FILLERS 4u

/* In place of a node, for what happens outside any run. */
#define KYMO_NO_NODE 0xffffu

/* The default stall threshold. The recorder counts the runs over it exactly. */
#define KYMO_DEFAULT_STALL_MS 50u

static inline uint32_t kymo_item_word(kymo_event event, uint64_t counter)
{
    return (uint32_t)counter << KYMO_EVENT_BITS | event;
}

static inline kymo_event kymo_word_event(uint32_t word)
{
    return word & (KYMO_EVENT_COUNT - 1);
}

static inline uint32_t kymo_word_time(uint32_t word)
{
    return word >> KYMO_EVENT_BITS;
}

/* From seconds in 32.32 fixed point. */
static inline uint64_t kymo_uptime_to_ns(uint64_t uptime)
{
    return (uptime >> 32) * 1000000000u + ((uptime & UINT32_MAX) * 1000000000u >> 32);
}

/* Rounds up, so that kymo_uptime_to_ns gives the same nanosecond back. */
static inline uint64_t kymo_ns_to_uptime(uint64_t ns)
{
    return (ns / 1000000000u << 32) + ((ns % 1000000000u << 32) + 999999999u) / 1000000000u;
}

/* The data of RUN_BEGIN, RUN_END and RUN_CONTINUES. */
static inline uint32_t kymo_run_key(uint32_t executor, uint32_t node)
{
    return executor << 16 | node;
}

static inline uint32_t kymo_run_executor(uint64_t key)
{
    return (uint32_t)key >> 16;
}

static inline uint32_t kymo_run_node(uint64_t key)
{
    return (uint32_t)key & 0xffffu;
}

/* A kymo_reason, from the data of RUN_END. */
static inline uint32_t kymo_run_reason(uint64_t data)
{
    return (uint32_t)(data >> 32);
}

/* Whether the data of this version 10 event is a code address. */
static inline int kymo_event_is_code(kymo_event event)
{
    return event == KYMO_EVENT_CALLER || event == KYMO_EVENT_LINE ||
           event == KYMO_EVENT_FUNCTION_ENTRY || event == KYMO_EVENT_FUNCTION_EXIT ||
           event == KYMO_EVENT_ISR_DISABLE || event == KYMO_EVENT_ISR_ENABLE ||
           event == KYMO_EVENT_THREAD_DISPATCH_DISABLE ||
           event == KYMO_EVENT_THREAD_DISPATCH_ENABLE;
}

#define KYMO_CHECK_START 1u

/* Each step is one-to-one, so a change to any one 32-bit word always changes the result. */
static inline uint32_t kymo_check_step(uint32_t check, uint32_t value)
{
    return ((check << 13 | check >> 19) ^ value) * 0x9e3779b1u;
}

static inline uint32_t kymo_check_item(uint32_t check, uint32_t word, uint64_t data)
{
    check = kymo_check_step(check, word);
    check = kymo_check_step(check, (uint32_t)data);
    return kymo_check_step(check, (uint32_t)(data >> 32));
}

#endif
