/* The page's timeline as JSON. page/data.d.ts says what each member is. */
#include "host/export/html/timeline.h"

#include "host/export/json.h"
#include "host/export/report/report.h"
#include "host/export/words.h"
#include "host/model/rows.h"

#include <inttypes.h>
#include <stdlib.h>

/* Once the names take this many bytes, further ones are left out. */
#define NAME_BYTES_MAX (128u << 10)

enum {
    NAME_OF_GAP,
    NAME_OF_THE_REST
};

struct timeline_json {
    FILE *out;
    const struct page_lanes *lanes;
    json_object *names;
    struct id_map name_by_key;
    struct id_map name_by_text;
    size_t name_bytes;
    uint64_t slices;
    uint64_t summarised;
};

static uint32_t name_of(struct timeline_json *json, const struct profile *profile, uint64_t name)
{
    uint64_t key = name ^ (uint64_t)profile->position << 40;
    uint32_t index = id_map_get(&json->name_by_key, key);

    if (index != NO_INDEX)
        return index;

    const char *text = name & NAME_IS_INTERRUPT ? interrupt_name(profile, name & ~NAME_IS_INTERRUPT)
                       : name & NAME_IS_WAIT ? json->lanes->waits.items[name & ~NAME_IS_WAIT].text
                                             : profile->tasks.items[name].name;

    /* Tasks of one name have one colour, in all processes. */
    index = id_map_get(&json->name_by_text, hash_text(0, text));
    if (index == NO_INDEX && json->name_bytes > NAME_BYTES_MAX)
        return NAME_OF_THE_REST;
    if (index == NO_INDEX) {
        index = (uint32_t)json_object_array_length(json->names);
        json_append(json->names, json_text(text));
        json->name_bytes += strlen(text) + sizeof "\"\", ";
        id_map_put(&json->name_by_text, hash_text(0, text), index);
    }
    id_map_put(&json->name_by_key, key, index);
    return index;
}

/* Gaps have no profile. */
static void write_items(struct timeline_json *json, const struct profile *profile,
                        const struct strip *strip)
{
    bool is_gaps = profile == NULL;
    uint64_t end_ns = 0;

    fputc('[', json->out);
    for (size_t i = 0; i < strip->items.count; i++) {
        const struct strip_item *item = &strip->items.items[i];
        const struct piece *piece = &item->piece;
        uint64_t length = piece->end_ns - piece->start_ns;

        fprintf(json->out, "%s[%" PRIu64 ",%" PRIu64 ",%" PRIu32, i != 0 ? "," : "",
                piece->start_ns - end_ns, length,
                is_gaps ? NAME_OF_GAP : name_of(json, profile, piece->name));
        if (item->count > 1 || piece->own_ns != length)
            fprintf(json->out, ",%" PRIu64, piece->own_ns);
        if (item->count > 1)
            fprintf(json->out, ",%" PRIu64 ",%" PRIu64, item->count, item->named_ns);
        fputc(']', json->out);
        end_ns = piece->end_ns;
        json->slices += is_gaps ? 0 : item->count;
        json->summarised += is_gaps || item->count == 1 ? 0 : item->count;
    }
    fputc(']', json->out);
}

static void write_lane(struct timeline_json *json, const struct page_lane *lane)
{
    char *label =
        process_count(lane->process) > 1 ? process_label(&lane->process->profile->process) : NULL;

    fputs("{\"name\": ", json->out);
    json_write(json_text(lane->process->profile->executors.items[lane->executor].name), json->out);
    fputs(", \"process\": ", json->out);
    json_write(json_text(label), json->out);
    fprintf(json->out, ", \"gaps\": %zu, \"runs\": ", lane->gaps_in);
    write_items(json, lane->process->profile, &lane->runs);
    fputs(", \"interrupts\": ", json->out);
    write_items(json, lane->process->profile, &lane->interrupts);
    fputc('}', json->out);
    free(label);
}

/* Their runs are in the executors' lanes too, and are not counted again. */
static void write_task_lanes(struct timeline_json *json)
{
    const struct timeline_json before = *json;

    for (size_t i = 0; i < json->lanes->tasks.count; i++) {
        const struct task_lane *lane = &json->lanes->tasks.items[i];
        const struct profile *profile = lane->process->profile;

        fprintf(json->out, "%s{\"name\": ", i != 0 ? ",\n" : "");
        json_write(json_text(profile->tasks.items[lane->task].name), json->out);
        fputs(", \"runs\": ", json->out);
        write_items(json, profile, &lane->runs);
        fputs(", \"waits\": ", json->out);
        write_items(json, profile, &lane->waits);
        fputc('}', json->out);
    }
    json->slices = before.slices;
    json->summarised = before.summarised;
}

static void write_stalls(const struct page_lanes *lanes, const row_list *stalls, FILE *out)
{
    for (size_t i = 0; i < stalls->count; i++) {
        const struct row *row = &stalls->items[i];
        const struct run *run = &stall_of(row)->run;
        const struct page_lane *lane = find_lane(lanes, row->profile, run->executor);

        fprintf(out, "%s[%td,%" PRIu64 ",%" PRIu64 "]", i != 0 ? "," : "",
                lane != NULL ? lane - lanes->list.items : -1, offset_in(lanes, run->start_ns),
                offset_in(lanes, run->end_ns));
    }
}

static uint64_t first_event_ns(const struct session *first)
{
    uint64_t ns = UINT64_MAX;

    for (const struct session *process = first; process != NULL; process = process->next)
        ns = earlier_of(ns, process->profile->seen.first_ns);
    return ns;
}

void write_timeline_json(const struct page_lanes *lanes, const struct session *first,
                         const row_list *stalls, FILE *out)
{
    struct timeline_json json = {.out = out, .lanes = lanes, .names = json_new_list()};
    struct json_document document = {.out = out};
    const struct profile *dead = most_severe_death(first->profile);

    json_append(json.names, json_text("events lost"));
    json_append(json.names, json_text("(name left out)"));
    fputs("{\"lanes\": [", out);
    for (size_t i = 0; i < lanes->list.count; i++) {
        fputs(i != 0 ? ",\n" : "\n", out);
        write_lane(&json, &lanes->list.items[i]);
    }
    fputs("],\n\"task_lanes\": [", out);
    write_task_lanes(&json);
    fputs("],\n\"gaps\": [", out);
    for (size_t i = 0; i < lanes->list.count; i++) {
        fputs(i != 0 ? "," : "", out);
        write_items(&json, NULL, &lanes->list.items[i].gaps);
    }
    fputs("],\n\"stalls\": [", out);
    write_stalls(lanes, stalls, out);
    fputs("],\n", out);
    json_write_member(&document, "names", json.names);
    json_write_member(&document, "length_ns", json_number(range_length(lanes->range)));
    json_write_member(&document, "events_from_ns",
                      json_number(offset_in(lanes, first_event_ns(first))));
    json_write_member(&document, "fatal_ns",
                      dead != NULL ? json_number(offset_in(lanes, dead->fatal.ns)) : NULL);
    json_write_member(&document, "run_count", json_number(json.slices));
    json_write_member(&document, "summarised_count", json_number(json.summarised));
    json_write_member(
        &document, "grain_ns",
        json_number(json.summarised != 0 ? UINT64_C(1) << earlier_of(lanes->level, 63) : 0));
    json_write_member(&document, "lanes_left_out", json_number(lanes->left_out));
    fprintf(out, "  \"origin_ns\": \"%" PRIu64 "\"}", lanes->range.first_ns);
    id_map_free(&json.name_by_key);
    id_map_free(&json.name_by_text);
}
