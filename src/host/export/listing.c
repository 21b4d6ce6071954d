#include "host/export/listing.h"
#include "host/export/json.h"
#include "host/export/words.h"
#include "host/model/rows.h"

#include <fnmatch.h>
#include <inttypes.h>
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

/* A name and its escaped form. These are cached, since most lines repeat earlier names. */
struct quoted {
    char *plain;
    char *text;
};

struct listing {
    const struct event_filter *filter;
    /* These two belong to the process whose events are being written. */
    const struct session *session;
    const struct profile *profile;
    bool as_json;
    FILE *out;
    uint64_t written;
    struct quoted events[KYMO_EVENT_COUNT];
    struct quoted tasks[64];
    struct quoted threads[64];
    struct quoted details[256];
};

#define QUOTE(listing, cache, key, name)                                                           \
    quote(listing, &(listing)->cache[(key) % COUNT_OF((listing)->cache)], name)

static const char *quote(const struct listing *listing, struct quoted *cached, const char *name)
{
    if (cached->plain == NULL || strcmp(cached->plain, name) != 0) {
        free(cached->plain);
        free(cached->text);
        cached->plain = format_text("%s", name);
        cached->text = listing->as_json ? json_take_text(json_text(name)) : printable_text(name);
    }
    return cached->text;
}

static void free_quoted(struct quoted *cache, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(cache[i].plain);
        free(cache[i].text);
    }
}

/* Each of these four gives NULL where there is none. */

static const char *quoted_task(struct listing *listing, const struct attribution *attribution)
{
    if (attribution->task == NO_INDEX)
        return NULL;
    return QUOTE(listing, tasks, attribution->task,
                 listing->profile->tasks.items[attribution->task].name);
}

static const char *quoted_thread(struct listing *listing, const struct attribution *attribution)
{
    const char *name =
        attribution->thread != 0 ? thread_name(listing->session, attribution->thread) : NULL;

    return name != NULL ? QUOTE(listing, threads, attribution->thread, name) : NULL;
}

static const char *quoted_code(struct listing *listing, const struct event *event)
{
    if ((event->traits & TRAIT_CODE) == 0)
        return NULL;
    return QUOTE(listing, details, event->data / 2,
                 frame_text(event_frame(listing->session, event)).text);
}

static const char *quoted_woken(struct listing *listing, const struct event *event)
{
    if (event->role != ROLE_WAKE)
        return NULL;
    return QUOTE(listing, details, event->data,
                 listing->profile->tasks.items[kymo_run_node(event->data)].name);
}

static const char *quoted_event(struct listing *listing, const struct event *event)
{
    return QUOTE(listing, events, event->number,
                 event_name(listing->session->recording, event->number));
}

static void write_member(FILE *out, const char *key, const char *value)
{
    if (value != NULL)
        fprintf(out, ", \"%s\": %s", key, value);
}

static void write_fiber_members(FILE *out, const struct target *target, const struct event *event)
{
    const char *reason = reason_word(event);

    if (reason != NULL)
        fprintf(out, ", \"reason\": \"%s\"", reason);
    else if (has_task_id(target, event))
        fprintf(out, ", \"task_id\": %" PRIu64, event->data);
    else if (is_migration(target, event))
        fprintf(out, ", \"from_group\": %" PRIu32 ", \"to_group\": %" PRIu32, group_left(event),
                group_entered(event));
}

static void write_json_event(struct listing *listing, const struct event *event,
                             const struct attribution *attribution)
{
    uint64_t pid = listing->profile->process.pid;
    FILE *out = listing->out;

    fprintf(out, "{\"ns\": %" PRIu64 ", \"cpu\": %u, \"event\": %s, \"data\": \"0x%" PRIx64 "\"",
            event->ns, event->processor, quoted_event(listing, event), event->data);
    write_member(out, "code", quoted_code(listing, event));
    write_member(out, "wakes", quoted_woken(listing, event));
    write_fiber_members(out, &listing->profile->target, event);
    write_member(out, "task", quoted_task(listing, attribution));
    if (pid != 0)
        fprintf(out, ", \"pid\": %" PRIu64, pid);
    if (attribution->thread != 0)
        fprintf(out, ", \"tid\": %" PRIu32, attribution->thread);
    write_member(out, "thread", quoted_thread(listing, attribution));
    fputs("}\n", out);
}

static void begin_line(const struct listing *listing, const struct event *event)
{
    struct short_text seconds = seconds_text(event->ns);

    if (process_count(listing->session) == 1)
        fprintf(listing->out, "%s  cpu%-2u ", seconds.text, event->processor);
    else
        fprintf(listing->out, "%s  pid %-7" PRIu64 " cpu%-2u ", seconds.text,
                listing->profile->process.pid, event->processor);
}

static void write_text_event(struct listing *listing, const struct event *event,
                             const struct attribution *attribution)
{
    const struct recording *recording = listing->session->recording;
    const char *task = quoted_task(listing, attribution);
    const char *thread = quoted_thread(listing, attribution);
    const char *detail =
        event->role == ROLE_WAKE ? quoted_woken(listing, event) : quoted_code(listing, event);
    FILE *out = listing->out;

    begin_line(listing, event);
    if (listing->profile->process.pid != 0)
        fprintf(out, "%-15s ", thread != NULL ? thread : "-");
    fprintf(out, "%-18s %-20s ", task != NULL ? task : "-", quoted_event(listing, event));
    if (detail != NULL)
        fprintf(out, "%s\n", detail);
    else if (event->role == ROLE_RUN_LENGTH)
        fprintf(out, "%s\n", duration_text(ticks_to_ns(recording, event->data)).text);
    else
        fprintf(out, "%s\n", data_text(&listing->profile->target, event).text);
}

static void write_gap(const struct listing *listing, const struct event *event)
{
    begin_line(listing, event);
    if (event->data != 0)
        fprintf(listing->out, "-- %s event%s lost --\n", count_text(event->data).text,
                plural(event->data));
    else
        fputs("-- events may be missing: the input is damaged --\n", listing->out);
}

static bool write_events(void *context, const struct session *process, const struct event *events,
                         const struct attribution *attributions, size_t count)
{
    struct listing *listing = context;

    listing->session = process;
    listing->profile = process->profile;
    for (size_t i = 0; i < count; i++) {
        const struct event *event = &events[i];

        if (event->number == EVENT_IMPLIED) {
            if (!listing->as_json && event->role == ROLE_SPAN_BEGIN && event->borders_gap &&
                is_in_range(process->range, event->ns))
                write_gap(listing, event);
        } else if (event_filter_passes(listing->filter, process, event, &attributions[i])) {
            (listing->as_json ? write_json_event : write_text_event)(listing, event,
                                                                     &attributions[i]);
            listing->written++;
        }
    }
    return !ferror(listing->out);
}

bool write_listing(const struct event_filter *filter, bool as_json, FILE *out)
{
    const struct session *session = filter->session;
    struct listing *listing = allocate(1, sizeof *listing);

    listing->filter = filter;
    listing->as_json = as_json;
    listing->out = out;

    bool done = walk_processes(session, write_events, listing);
    struct process_sums sums = sum_processes(session->profile);

    symbols_finish(session->symbols);
    if (done && listing->written == 0 &&
        (sums.events != 0 || session->diagnostics->warnings.count == 0))
        warn_user(session->diagnostics, "none of its %s events passes the filters",
                  count_text(sums.events_of_all_time).text);
    if (as_json && sums.lost != 0)
        warn_user(session->diagnostics, "%s event%s lost, overwritten before being read",
                  count_text(sums.lost).text, plural(sums.lost));
    free_quoted(listing->events, COUNT_OF(listing->events));
    free_quoted(listing->tasks, COUNT_OF(listing->tasks));
    free_quoted(listing->threads, COUNT_OF(listing->threads));
    free_quoted(listing->details, COUNT_OF(listing->details));
    free(listing);
    return done;
}
