#include "host/decode/implied.h"

static struct implied_event implied(enum role role, uint64_t data)
{
    return (struct implied_event){role, data};
}

/* A switch-out with no switch-in, and exits from interrupts with no entries. */
static size_t find_running_thread(const struct dialect *dialect, struct item_cursor *cursor,
                                  struct implied_event *events)
{
    size_t count = 0;
    uint64_t entered = 0;
    uint64_t only_left = 0;
    struct item item;

    while (item_cursor_next(cursor, &item)) {
        enum role role = kind_of(dialect, item.word).role;

        if (role == ROLE_SWITCH_OUT)
            events[count++] = implied(ROLE_ALREADY_RUNNING, item.data);
        if (role == ROLE_SWITCH_OUT || role == ROLE_SWITCH_IN || role == ROLE_THREAD_BEGIN)
            break;
        if (role == ROLE_INTERRUPT_ENTRY)
            entered++;
        else if (role == ROLE_INTERRUPT_EXIT && entered > 0)
            entered--;
        else if (role == ROLE_INTERRUPT_EXIT)
            only_left++;
    }
    for (; only_left > 0 && count < IMPLIED_EVENTS_MAX; only_left--)
        events[count++] = implied(ROLE_INTERRUPT_ENTRY, 0);
    return count;
}

/* The run that a mark at `cursor` repeats, if it has one. */
static size_t find_repeated_run(const struct dialect *dialect, struct item_cursor *cursor,
                                struct implied_event *events)
{
    struct item task;
    struct item run;

    if (!item_cursor_next(cursor, &task) || !item_cursor_next(cursor, &run) ||
        kind_of(dialect, run.word).role != ROLE_RUN_CONTINUES)
        return 0;
    events[0] = implied(ROLE_RUN_TASK, task.data);
    events[1] = implied(ROLE_RUN_CONTINUES, run.data);
    return 2;
}

/* If the first mark only repeats its writer, all before it is that writer's too. */
static size_t find_writer(const struct dialect *dialect, struct item_cursor *cursor,
                          struct implied_event *events)
{
    size_t count = 1;
    bool saw_hook = false;
    struct item item;

    while (item_cursor_next(cursor, &item)) {
        enum role role = kind_of(dialect, item.word).role;

        if (role == ROLE_WRITER_ARRIVES || role == ROLE_WRITER_RESUMES)
            return 0;
        if (role == ROLE_WRITER_STAYS) {
            events[0] = implied(ROLE_WRITER_ARRIVES, item.data);
            return saw_hook ? count : count + find_repeated_run(dialect, cursor, events + 1);
        }
        if (role == ROLE_RUN_END && !saw_hook)
            events[count++] = implied(ROLE_RUN_CONTINUES, item.data);
        saw_hook |= role == ROLE_RUN_END || role == ROLE_RUN_BEGIN || role == ROLE_IDLE;
    }
    return 0;
}

size_t find_implied_events(const struct recording *recording, const struct item_cursor *start,
                           struct implied_event *events)
{
    struct item_cursor cursor = *start;

    return recording->is_kymo ? find_writer(&recording->dialect, &cursor, events)
                              : find_running_thread(&recording->dialect, &cursor, events);
}
