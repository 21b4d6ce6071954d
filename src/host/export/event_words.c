/* Events, and the fiber runtime's states, in words. */
#include "host/export/words.h"

#include <inttypes.h>
#include <stdio.h>

const char *woken_name(const struct profile *profile, const struct event *event)
{
    return event->role == ROLE_WAKE ? profile->tasks.items[kymo_run_node(event->data)].name : NULL;
}

const char *interrupt_name(const struct profile *profile, uint64_t vector)
{
    for (size_t i = 0; i < profile->interrupts.count; i++) {
        if (profile->interrupts.items[i].vector == vector)
            return profile->interrupts.items[i].name;
    }
    return "interrupt";
}

struct short_text state_name(const struct slice *state)
{
    const char *object = state->state.activity == TASK_BLOCKED ? state->state.object : NULL;
    struct short_text name;

    snprintf(name.text, sizeof name.text, "%s%s%.*s", activity_word(state->state.activity),
             object != NULL ? " on " : "",
             object != NULL ? (int)text_prefix_size(object, sizeof name.text - sizeof "blocked on ")
                            : 0,
             object != NULL ? object : "");
    return name;
}

char *event_detail(const struct profile *profile, const struct event *event,
                   const struct frame *code)
{
    const char *woken = woken_name(profile, event);

    return copy_text(code != NULL    ? frame_text(code).text
                     : woken != NULL ? woken
                                     : data_text(&profile->target, event).text);
}

/* A newer runtime may have more values. */
#define WORD_OF(words, index) ((index) < COUNT_OF(words) ? (words)[index] : "unknown")

const char *thread_state_word(uint32_t state)
{
    static const char *const words[] = {
        [KYMO_THREAD_STARTING] = "starting",
        [KYMO_THREAD_RUNNING] = "running",
        [KYMO_THREAD_FAILED] = "failed",
        [KYMO_THREAD_STOPPED] = "stopped",
    };

    return WORD_OF(words, state);
}

const char *fatal_class_word(uint64_t context)
{
    static const char *const words[] = {
        [KYMO_FATAL_SCHEDULER_INVARIANT] = "scheduler_invariant",
        [KYMO_FATAL_MUTEX_FAILURE] = "mutex_failure",
        [KYMO_FATAL_POLLER_FAILURE] = "poller_failure",
        [KYMO_FATAL_CONTEXT_SWITCH_FAILURE] = "context_switch_failure",
        [KYMO_FATAL_FORK_CHILD_USE] = "fork_child_use",
    };

    return WORD_OF(words, context);
}

const char *reason_name(uint32_t reason)
{
    static const char *const words[KYMO_REASONS] = {
        [KYMO_REASON_YIELD] = "yield",         [KYMO_REASON_END] = "end",
        [KYMO_REASON_MIGRATION] = "migration", [KYMO_REASON_SLEEP] = "sleep",
        [KYMO_REASON_JOIN] = "join",           [KYMO_REASON_SEND] = "send",
        [KYMO_REASON_RECEIVE] = "receive",     [KYMO_REASON_MUTEX] = "mutex",
        [KYMO_REASON_CONDITION] = "condition", [KYMO_REASON_DESCRIPTOR] = "descriptor",
        [KYMO_REASON_FILE] = "file",           [KYMO_REASON_FILE_QUEUE] = "file_queue",
    };

    return WORD_OF(words, reason);
}

const char *reason_word(const struct event *event)
{
    return event->role == ROLE_RUN_END ? reason_name(kymo_run_reason(event->data)) : NULL;
}

bool has_task_id(const struct target *target, const struct event *event)
{
    return target->has_fibers &&
           (event->role == ROLE_RUN_TASK || event->role == ROLE_THREAD_CREATE ||
            event->number == KYMO_EVENT_THREAD_DELETE);
}

struct short_text data_text(const struct target *target, const struct event *event)
{
    const char *reason = reason_word(event);
    struct short_text result;

    if (reason != NULL)
        snprintf(result.text, sizeof result.text, "%s", reason);
    else if (is_migration(target, event))
        snprintf(result.text, sizeof result.text, "group %" PRIu32 " to %" PRIu32,
                 group_left(event), group_entered(event));
    else if (has_task_id(target, event))
        snprintf(result.text, sizeof result.text, "task %" PRIu64, event->data);
    else
        snprintf(result.text, sizeof result.text, "0x%" PRIx64, event->data);
    return result;
}

char *pool_text(const struct kymo_stack_pool_snapshot *pool)
{
    return format_text(
        "Stacks: %s live with %s usable, in %s arena%s of %s", count_text(pool->live_stacks).text,
        binary_size_text(pool->live_usable_bytes).text, count_text(pool->active_arenas).text,
        plural(pool->active_arenas), binary_size_text(pool->reserved_bytes).text);
}
