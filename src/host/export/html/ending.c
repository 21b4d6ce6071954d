#include "host/export/html/ending.h"

#include "host/export/report/report.h"
#include "host/export/words.h"
#include "host/profile/death.h"

#include <stdlib.h>

#define EVENTS_SHOWN 50u
#define DETAIL_BYTES_MAX 500u

struct last_events {
    const struct session *process;
    struct time_range range;
    /* The thread that crashed, or 0 for all. */
    uint32_t thread;
    uint64_t count;
    struct event events[EVENTS_SHOWN];
    struct attribution attributions[EVENTS_SHOWN];
};

static const struct session *ending_process(const struct session *first)
{
    const struct profile *dead = most_telling_death(first->profile);

    return session_of(first, dead != NULL ? dead : main_process(first->profile));
}

json_object *ending_object(const struct session *first)
{
    const struct session *process = ending_process(first);
    json_object *object = json_new();
    json_object *lines = json_new_list();
    struct text_buffer buffer;

    print_ending(process->profile, 0, text_buffer_open(&buffer));

    char *text = text_buffer_close(&buffer);

    for (char *rest = text, *line; (line = strsep(&rest, "\n")) != NULL && rest != NULL;)
        json_append(lines, json_text(line));
    free(text);
    json_set(object, "is_death", json_flag(is_death(process->profile)));
    json_set(object, "lines", lines);
    return object;
}

/* RTEMS writes these with every switch and every name. */
static bool tells_little(const struct recording *recording, const struct event *event)
{
    return is_mark(event) || event->role == ROLE_THREAD_NAME ||
           recording->dialect.in_version_10[event->number] == KYMO_EVENT_THREAD_STACK_CURRENT;
}

static bool take_events(void *context, const struct event *events,
                        const struct attribution *attributions, size_t count)
{
    struct last_events *last = context;

    for (size_t i = 0; i < count; i++) {
        if (!is_in_range(last->range, events[i].ns) ||
            tells_little(last->process->recording, &events[i]) ||
            (last->thread != 0 && attributions[i].thread != last->thread))
            continue;
        last->events[last->count % EVENTS_SHOWN] = events[i];
        last->attributions[last->count++ % EVENTS_SHOWN] = attributions[i];
    }
    return true;
}

static json_object *event_row(const struct session *process, const struct event *event,
                              struct attribution owner)
{
    const struct profile *profile = process->profile;
    json_object *row = json_new();
    char *detail = event_detail(profile, event, event_frame(process, event));
    /* That data is only the numbers of the executor and the task. */
    bool is_hook =
        event->role == ROLE_RUN_BEGIN || event->role == ROLE_RUN_ADOPTED ||
        event->role == ROLE_IDLE ||
        (event->role == ROLE_RUN_END && kymo_run_reason(event->data) == KYMO_REASON_UNKNOWN);

    detail[is_hook ? 0 : text_prefix_size(detail, DETAIL_BYTES_MAX)] = '\0';
    json_set(row, "ns", json_number(event->ns));
    json_set(row, "executor",
             json_text(owner.executor != NO_INDEX ? profile->executors.items[owner.executor].name
                                                  : NULL));
    json_set(row, "task",
             json_text(owner.task != NO_INDEX ? profile->tasks.items[owner.task].name : NULL));
    json_set(row, "event", json_text(event_name(process->recording, event->number)));
    json_set(row, "detail", json_text(detail));
    free(detail);
    return row;
}

static void ignore_slice(void *context, const struct slice *slice)
{
    (void)context, (void)slice;
}

json_object *last_events_list(const struct session *first)
{
    const struct session *process = ending_process(first);
    const struct profile *profile = process->profile;
    struct last_events last = {.process = process, .range = process->range};
    json_object *list = json_new_list();

    if (profile->fatal.happened && !profile->ends_outside_range) {
        last.range.last_ns = profile->fatal.ns;
        last.thread = profile->fatal.thread;
    }
    walk_slices(process, (struct slice_sink){ignore_slice, &last}, take_events);
    for (uint64_t i = earlier_by(last.count, EVENTS_SHOWN); i < last.count; i++)
        json_append(list, event_row(process, &last.events[i % EVENTS_SHOWN],
                                    last.attributions[i % EVENTS_SHOWN]));
    return list;
}
