#include "host/export/html/page.h"

#include "host/export/html/ending.h"
#include "host/export/html/timeline_json.h"
#include "host/export/json.h"
#include "host/export/report/report.h"

#include <stdlib.h>

/* Under 5 MiB, and under five million bytes for those who count so. */
#define PAGE_BYTES_MAX 4900000u

/* Each is lowered until the page fits. */
#define LIST_BYTES_WANTED (768u << 10)
#define ITEMS_WANTED 100000u

#define REPORT_BYTES_MAX (1536u << 10)
#define TEXT_BYTES_MAX (64u << 10)

#define SIGNATURE "<meta name=\"generator\" content=\"kymo\">"
#define DATA_MARKER "{{data}}"

/* The build puts page/ together. */
static const unsigned char template[] = {
#include "page.inc"
    0};

bool is_own_page(const char *path, const uint8_t *start, size_t size)
{
    (void)path;
    return memmem(start, size, SIGNATURE, strlen(SIGNATURE)) != NULL;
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
    char *subject = report_title(first->profile);
    char *title = format_text("%s: %s", basename(first->name), subject);

    json_write_member(&document, "title", json_text(title));
    json_write_member(&document, "ending", ending_object(first));
    json_write_member(&document, "last_events", last_events_list(first));
    json_write_member(&document, "text", text_report(first));
    free(title);
    free(subject);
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

        if (profile->has_unrecorded_runs && !profile->is_cut)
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
