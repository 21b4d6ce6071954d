/* Short ways to build json-c objects, and to write a large one piece by piece. */
#ifndef KYMO_HOST_JSON_H
#define KYMO_HOST_JSON_H

#include <json-c/json.h>

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

json_object *json_new(void);
json_object *json_new_list(void);

/* Any bytes, as valid UTF-8. NULL gives null. */
json_object *json_text(const char *text);
json_object *json_number(uint64_t value);
json_object *json_flag(bool value);

/* A string, since JSON readers round 64 bits. */
json_object *json_hex(uint64_t value);

/* Nanoseconds since 1970, in RFC 3339. Zero gives null. */
json_object *json_time(uint64_t unix_ns);

/* These take over `value`, which is NULL for null. */
void json_set(json_object *object, const char *key, json_object *value);
void json_append(json_object *list, json_object *value);

/* Frees `value`, and returns it as one line that is safe for a terminal. The caller frees that. */
char *json_take_text(json_object *value);

/* json_take_text, to a file. */
void json_write(json_object *value, FILE *out);

/* An object whose lists are written a row to a line, so that they need no tree in memory. */
struct json_document {
    FILE *out;
    /* A list ends before the row that would make it longer. */
    size_t list_bytes_max;
    /* For each key, how many rows that limit dropped. NULL while there are none. */
    json_object *rows_left_out;
    /* These four describe the list that is open. */
    const char *key;
    size_t rows;
    size_t bytes;
    uint64_t dropped;
};

/* Each member has a comma after it, so the caller writes the last. Both take over their value. */
void json_write_member(struct json_document *document, const char *key, json_object *value);
void json_begin_rows(struct json_document *document, const char *key);
void json_write_row(struct json_document *document, json_object *row);
void json_end_rows(struct json_document *document);

#endif
