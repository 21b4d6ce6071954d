#include "host/export/event_filter.h"

#include <fnmatch.h>
#include <stdlib.h>

/* A name that has a pattern's own characters in it can still be typed as it is. */
static bool fits(const char *pattern, const char *name, int flags)
{
    return name != NULL && (strcmp(pattern, name) == 0 || fnmatch(pattern, name, flags) == 0);
}

static bool choose_events(struct event_filter *filter, const char *pattern)
{
    bool any = false;

    for (const struct session *process = filter->session; process != NULL;
         process = process->next) {
        for (unsigned number = 0; number < KYMO_EVENT_COUNT; number++) {
            if (fits(pattern, process->recording->metadata.event_names[number], FNM_CASEFOLD) ||
                fits(pattern, process->recording->dialect.names[number], FNM_CASEFOLD))
                any = filter->chosen_events[process->position][number] = true;
        }
    }
    return any;
}

static bool choose_listed_events(struct event_filter *filter, const char *list)
{
    if (choose_events(filter, list))
        return true;

    char *copy = format_text("%s", list);
    char *rest = copy;
    bool all_fit = true;

    for (char *pattern; all_fit && (pattern = strsep(&rest, ",")) != NULL;) {
        all_fit =
            choose_events(filter, pattern) ||
            fail_with(filter->session->diagnostics,
                      "no event is called \"%s\"; names look like USER_3 or 'THREAD_*'", pattern);
    }
    free(copy);
    return all_fit;
}

bool event_filter_init(struct event_filter *filter, const struct session *session,
                       const struct event_choice *choice)
{
    *filter = (struct event_filter){.session = session, .choice = choice};
    filter->chosen_events = allocate(process_count(session), sizeof *filter->chosen_events);
    memset(filter->chosen_events, choice->events.count == 0,
           process_count(session) * sizeof *filter->chosen_events);
    for (size_t i = 0; i < choice->events.count; i++) {
        if (!choose_listed_events(filter, choice->events.items[i]))
            return false;
    }
    return true;
}

void event_filter_free(struct event_filter *filter)
{
    free(filter->chosen_events);
}

static bool is_chosen_task(const struct session *session, const char *pattern,
                           const struct attribution *attribution)
{
    if (attribution->thread != 0 && fits(pattern, thread_name(session, attribution->thread), 0))
        return true;
    if (attribution->task == NO_INDEX)
        return false;

    const struct task *task = &session->profile->tasks.items[attribution->task];
    char *end;

    return fits(pattern, task->name, 0) ||
           (strtoull(pattern, &end, 0) == task->id && end != pattern && *end == '\0');
}

bool event_filter_passes(const struct event_filter *filter, const struct session *process,
                         const struct event *event, const struct attribution *attribution)
{
    const pattern_list *tasks = &filter->choice->tasks;
    bool passes = tasks->count == 0;

    if (!is_in_range(process->range, event->ns) ||
        !filter->chosen_events[process->position][event->number])
        return false;
    for (size_t i = 0; i < tasks->count && !passes; i++)
        passes = is_chosen_task(process, tasks->items[i], attribution);
    return passes;
}
