/* The report of several recordings, and the comparison of two. */
#include "host/export/report/report.h"

#include <stdlib.h>
#include <string.h>

#define GROUPS_SHOWN 20u
#define SIGHTINGS_SHOWN 5u
#define RECORDINGS_SHOWN 10u

#define MINUTE_NS UINT64_C(60000000000)

static const char *const change_words[CHANGE_KINDS] = {"new", "worse", "better", "gone",
                                                       "unchanged"};

static size_t count_hosts(const struct fleet *fleet, const struct fleet_group *group)
{
    struct id_map hosts = {0};

    for (size_t i = 0; i < (group != NULL ? group->sightings.count : fleet->recordings.count);
         i++) {
        const char *host =
            fleet->recordings.items[group != NULL ? group->sightings.items[i].recording : i].host;

        if (host != NULL)
            id_map_put(&hosts, hash_text(0, host), 0);
    }

    size_t count = hosts.count;

    id_map_free(&hosts);
    return count;
}

static void print_sightings(const struct fleet *fleet, const struct fleet_group *group, FILE *out)
{
    struct table table = {.alignments = "lrrll"};
    size_t hosts = count_hosts(fleet, group);

    fprintf(out, "    Seen in %zu of %zu recordings", group->sightings.count,
            fleet->recordings.count);
    fprintf(out, hosts != 0 ? ", on %zu host%s\n" : "\n", hosts, plural(hosts));
    for (size_t i = 0; i < group->sightings.count && i < SIGHTINGS_SHOWN; i++) {
        const struct sighting *sighting = &group->sightings.items[i];
        const struct fleet_recording *recording = &fleet->recordings.items[sighting->recording];

        table_add(&table, "  ");
        table_take(&table, format_text("%s stall%s", count_text(sighting->count).text,
                                       plural(sighting->count)));
        table_add(&table, duration_text(sighting->total_ns).text);
        table_add(&table, recording->host != NULL ? recording->host : "-");
        table_add(&table, recording->source);
    }
    table_print(&table, out);
    if (group->sightings.count > SIGHTINGS_SHOWN)
        print_line(out, "      and %zu more", group->sightings.count - SIGHTINGS_SHOWN);
}

/* What a recording cannot tell, or NULL. */
static const char *doubt_of(const struct fleet_recording *recording)
{
    return recording->error != NULL ? recording->error
           : recording->is_damaged  ? "it is damaged, and counts as far as it could be read"
           : !recording->has_loop   ? "it has no loop, so no stall could be found"
                                    : NULL;
}

static void print_doubts(const struct fleet *fleet, FILE *out)
{
    size_t count = 0;

    for (size_t i = 0; i < fleet->recordings.count; i++) {
        const struct fleet_recording *recording = &fleet->recordings.items[i];

        if (doubt_of(recording) != NULL && count++ < RECORDINGS_SHOWN)
            print_line(out, "  %s: %s", recording->source, doubt_of(recording));
    }
    print_rest(out, count, RECORDINGS_SHOWN);
}

void write_fleet_text(const struct fleet *fleet, FILE *out)
{
    size_t hosts = count_hosts(fleet, NULL);

    fprintf(out, "%zu recordings", fleet->recordings.count);
    if (hosts != 0)
        fprintf(out, " of %zu host%s", hosts, plural(hosts));
    print_line(out, ", with totals for %s", duration_text(fleet->watched_ns).text);
    print_doubts(fleet, out);
    print_line(out, "%s", "");
    print_line(out, "Stalls: %s over %s",
               fleet->stalls != 0 ? count_text(fleet->stalls).text : "none",
               duration_text(fleet->threshold_ns).text);
    for (size_t i = 0; i < fleet->groups.count && i < GROUPS_SHOWN; i++) {
        fputc('\n', out);
        print_stall_group(&fleet->groups.items[i].sums, out);
        print_sightings(fleet, &fleet->groups.items[i], out);
    }
    print_rest(out, fleet->groups.count, GROUPS_SHOWN);
}

static json_object *recording_object(const struct fleet_recording *recording)
{
    json_object *row = json_new();

    json_set(row, "source", json_text(recording->source));
    json_set(row, "host", json_text(recording->host));
    json_set(row, "process", json_text(recording->program));
    json_set(row, "start_time", json_time(recording->start_unix_ns));
    json_set(row, "duration_ns", json_number(recording->watched_ns));
    json_set(row, "stall_count", json_number(recording->stalls));
    json_set(row, "has_loop", json_flag(recording->has_loop));
    json_set(row, "complete", json_flag(recording->error == NULL && !recording->is_damaged));
    json_set(row, "error", json_text(recording->error));
    return row;
}

static json_object *fleet_group_object(const struct fleet *fleet, const struct fleet_group *group)
{
    json_object *row = stall_group_object(&group->sums, false);
    json_object *list = json_new_list();

    for (size_t i = 0; i < group->sightings.count; i++) {
        const struct sighting *sighting = &group->sightings.items[i];
        const struct fleet_recording *recording = &fleet->recordings.items[sighting->recording];
        json_object *place = json_new();

        json_set(place, "source", json_text(recording->source));
        json_set(place, "host", json_text(recording->host));
        json_set(place, "count", json_number(sighting->count));
        json_set(place, "total_ns", json_number(sighting->total_ns));
        json_append(list, place);
    }
    json_set(row, "seen_in", list);
    return row;
}

static void end_document(struct json_document *out, const struct diagnostics *diagnostics)
{
    write_warnings(diagnostics, out);
    fprintf(out->out, "  \"complete\": %s\n}\n", diagnostics->damaged ? "false" : "true");
}

void write_fleet_json(const struct fleet *fleet, const struct diagnostics *diagnostics, FILE *file)
{
    struct json_document out = {file, .list_bytes_max = SIZE_MAX};

    fputs("{\n", file);
    json_write_member(&out, "duration_ns", json_number(fleet->watched_ns));
    json_write_member(&out, "stall_threshold_ns", json_number(fleet->threshold_ns));
    json_write_member(&out, "stall_count", json_number(fleet->stalls));
    json_begin_rows(&out, "stall_groups");
    for (size_t i = 0; i < fleet->groups.count; i++)
        json_write_row(&out, fleet_group_object(fleet, &fleet->groups.items[i]));
    json_end_rows(&out);
    json_begin_rows(&out, "recordings");
    for (size_t i = 0; i < fleet->recordings.count; i++)
        json_write_row(&out, recording_object(&fleet->recordings.items[i]));
    json_end_rows(&out);
    end_document(&out, diagnostics);
}

static uint64_t ns_a_minute(const struct merged_group *side, const struct fleet *fleet)
{
    return (uint64_t)((__uint128_t)side->total_ns * MINUTE_NS / later_of(fleet->watched_ns, 1));
}

void write_changes_text(const struct fleet fleets[2], const change_list *changes, FILE *out)
{
    size_t counts[CHANGE_KINDS] = {0};

    for (size_t side = 0; side < 2; side++) {
        print_line(out, "%s: %s, with %s stall%s over %s in %s", side == 0 ? "Old" : "New",
                   fleets[side].recordings.items[0].source, count_text(fleets[side].stalls).text,
                   plural(fleets[side].stalls), duration_text(fleets[side].threshold_ns).text,
                   duration_text(fleets[side].watched_ns).text);
        print_doubts(&fleets[side], out);
    }
    for (size_t i = 0; i < changes->count; i++) {
        const struct change *change = &changes->items[i];
        const char *word = change_words[change->kind];

        if (counts[change->kind]++ >= GROUPS_SHOWN || change->kind == CHANGE_NONE)
            continue;
        fputc('\n', out);
        print_line(out, "%c%s: from %s to %s of stalls a minute", word[0] - 'a' + 'A', word + 1,
                   duration_text(ns_a_minute(&change->sides[0], &fleets[0])).text,
                   duration_text(ns_a_minute(&change->sides[1], &fleets[1])).text);
        print_stall_group(described_side(change), out);
    }
    fputs("\nGroups of stalls:", out);
    for (size_t kind = 0; kind < CHANGE_KINDS; kind++)
        fprintf(out, " %zu %s%s", counts[kind], change_words[kind],
                kind + 1 < CHANGE_KINDS ? "," : "\n");
}

static json_object *change_object(const struct fleet fleets[2], const struct change *change)
{
    json_object *row = stall_group_object(described_side(change), false);

    for (size_t i = 0; i < 2; i++) {
        const struct merged_group *side = &change->sides[i];
        json_object *sums = json_new();

        json_set(sums, "count", json_number(side->count));
        json_set(sums, "total_ns", json_number(side->total_ns));
        json_set(sums, "longest_ns", json_number(side->longest_ns));
        json_set(sums, "ns_per_minute", json_number(ns_a_minute(side, &fleets[i])));
        json_set(row, i == 0 ? "before" : "after", sums);
    }
    return row;
}

void write_changes_json(const struct fleet fleets[2], const change_list *changes,
                        const struct diagnostics *diagnostics, FILE *file)
{
    struct json_document out = {file, .list_bytes_max = SIZE_MAX};
    size_t next = 0;

    fputs("{\n", file);
    json_write_member(&out, "before", recording_object(&fleets[0].recordings.items[0]));
    json_write_member(&out, "after", recording_object(&fleets[1].recordings.items[0]));
    for (enum change_kind kind = 0; kind < CHANGE_KINDS; kind++) {
        json_begin_rows(&out, change_words[kind]);
        for (; next < changes->count && changes->items[next].kind == kind; next++)
            json_write_row(&out, change_object(fleets, &changes->items[next]));
        json_end_rows(&out);
    }
    end_document(&out, diagnostics);
}
