#include "host/export/html/page.h"

#include "host/export/html/timeline.h"
#include "host/export/json.h"
#include "host/export/report/report.h"
#include "host/profile/runs.h"

#include <stdlib.h>

/* This is under a limit of 5 MB, whether that means 5 MiB or five million bytes. */
#define PAGE_BYTES_MAX 4900000u

/* Each is lowered until the page fits. */
#define LIST_BYTES_WANTED (768u << 10)
#define ITEMS_WANTED 100000u

#define REPORT_BYTES_MAX (1536u << 10)
#define TEXT_BYTES_MAX (64u << 10)

#define SIGNATURE "<meta name=\"generator\" content=\"kymo\">"
#define DATA_MARKER "{{data}}"

/* The build joins the files in page/ into this. */
static const unsigned char template[] = {
#include "page.inc"
    0};

bool is_own_page(const char *path, const uint8_t *start, size_t size)
{
    (void)path;
    return memmem(start, size, SIGNATURE, strlen(SIGNATURE)) != NULL;
}

#define DEATHS_SHOWN 10u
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
    const struct profile *dead = most_severe_death(first->profile);

    return session_of(first, dead != NULL ? dead : main_process(first->profile));
}

static json_object *ending_object(const struct session *process)
{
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
static bool is_bookkeeping(const struct recording *recording, const struct event *event)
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
            is_bookkeeping(last->process->recording, &events[i]) ||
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
    return with_pid(profile, row);
}

static void ignore_slice(void *context, const struct slice *slice)
{
    (void)context, (void)slice;
}

static json_object *last_events_list(const struct session *process)
{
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

static json_object *death_object(const struct session *first, const struct session *process)
{
    const struct profile *profile = process->profile;
    struct time_range drawn = drawn_range(first->profile);
    json_object *object = ending_object(process);

    json_set(object, "fatal", fatal_object(profile));
    json_set(object, "events", last_events_list(process));
    json_set(object, "at_ns",
             profile->fatal.happened
                 ? json_number(earlier_of(earlier_by(profile->fatal.ns, drawn.first_ns),
                                          range_length(drawn)))
                 : NULL);
    return with_pid(profile, object);
}

/* The most severe comes first. Adds how many there are in all. */
static void write_deaths(const struct session *first, struct json_document *document)
{
    const struct session *severest = ending_process(first);
    const struct profile *leader = main_process(first->profile);
    json_object *list = json_new_list();
    uint64_t count = is_death(severest->profile);

    if (count != 0)
        json_append(list, death_object(first, severest));
    for (const struct session *process = first; process != NULL; process = process->next) {
        if (process != severest && rank_death(process->profile, leader) != NO_DEATH &&
            is_death(process->profile) && count++ < DEATHS_SHOWN)
            json_append(list, death_object(first, process));
    }
    json_write_member(document, "deaths", list);
    json_write_member(document, "death_count", json_number(count));
}

/* Only a "<" can end a script element, and in JSON it stands only in strings. Frees `json`. */
static char *safe_in_script(char *json)
{
    struct text_buffer safe;
    FILE *out = text_buffer_open(&safe);

    for (const char *next = json; *next != '\0';) {
        size_t size = strcspn(next, "<");

        fwrite(next, 1, size, out);
        for (next += size; *next == '<'; next++)
            fputs("\\u003c", out);
    }
    free(json);
    return text_buffer_close(&safe);
}

static json_object *text_report(const struct session *first)
{
    struct text_buffer buffer;

    write_text_report(first->profile, first->name, first->diagnostics, text_buffer_open(&buffer));

    char *text = text_buffer_close(&buffer);
    char *shown = format_text(
        "%.*s%s", (int)text_prefix_size(text, TEXT_BYTES_MAX), text,
        buffer.size >= TEXT_BYTES_MAX ? "\n(cut here; kymo report has the rest)\n" : "");
    json_object *object = json_text(shown);

    free(shown);
    free(text);
    return object;
}

static char *make_summary(const struct session *first)
{
    struct text_buffer buffer;
    struct json_document document = {.out = text_buffer_open(&buffer)};
    char *program = report_title(first->profile);
    char *title = format_text("%s: %s", basename(first->name), program);

    json_write_member(&document, "title", json_text(title));
    json_write_member(&document, "ending", ending_object(ending_process(first)));
    json_write_member(&document, "last_events", last_events_list(ending_process(first)));
    write_deaths(first, &document);
    fputs("\"flame\": ", document.out);
    write_flame_json(first->profile, document.out);
    fputs(",\n", document.out);
    json_write_member(&document, "text", text_report(first));
    free(title);
    free(program);
    return safe_in_script(text_buffer_close(&buffer));
}

static char *make_report(const struct session *first)
{
    for (size_t list_bytes = LIST_BYTES_WANTED;; list_bytes /= 2) {
        struct text_buffer buffer;

        write_json_report(first->profile, first->diagnostics, list_bytes,
                          text_buffer_open(&buffer));

        char *report = safe_in_script(text_buffer_close(&buffer));

        if (strlen(report) <= REPORT_BYTES_MAX || list_bytes == 0)
            return report;
        free(report);
    }
}

/* NULL on an error. */
static char *make_timeline(const struct session *first, size_t room)
{
    row_list stalls = gather_rows(first->profile, STALL_ROWS);
    struct page_lanes lanes;
    char *timeline = NULL;
    bool done = lanes_open(&lanes, first, &stalls);

    for (uint64_t items = ITEMS_WANTED; done && timeline == NULL && lanes_fill(&lanes, items);
         items /= 2) {
        struct text_buffer buffer;

        write_timeline_json(&lanes, first, &stalls, text_buffer_open(&buffer));
        timeline = safe_in_script(text_buffer_close(&buffer));
        if (strlen(timeline) > room && items != 0) {
            free(timeline);
            timeline = NULL;
        }
    }
    lanes_free(&lanes);
    free(stalls.items);
    return timeline;
}

bool write_page(const struct session *first, FILE *out)
{
    const char *page = (const char *)template;
    const char *marker = strstr(page, DATA_MARKER);

    for (const struct session *process = first; process != NULL; process = process->next) {
        const struct profile *profile = process->profile;

        if (profile->has_unrecorded_runs && !profile->is_filtered)
            warn_user(first->diagnostics, "the events of runs were switched off for a time, which "
                                          "the timeline shows as a gap");
    }

    char *summary = make_summary(first);
    char *report = make_report(first);
    char *timeline = make_timeline(
        first, earlier_by(PAGE_BYTES_MAX, sizeof template + strlen(summary) + strlen(report)));
    bool done = timeline != NULL && first->diagnostics->error == NULL;

    if (done)
        fprintf(out, "%.*s{\n%s\"report\": %s,\"timeline\": %s}%s", (int)(marker - page), page,
                summary, report, timeline, marker + strlen(DATA_MARKER));
    free(timeline);
    free(report);
    free(summary);
    return done;
}
