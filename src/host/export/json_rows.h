/* A JSON object whose lists are written a row to a line, so that they need no tree in memory. */
#ifndef KYMO_HOST_JSON_ROWS_H
#define KYMO_HOST_JSON_ROWS_H

#include "host/export/json.h"

struct json_document {
    FILE *out;
    /* A list ends before the row that would make it longer. */
    size_t list_bytes_max;
    /* By key, how many rows that cost. NULL while there are none. */
    json_object *rows_left_out;
    /* Of the list that is open. */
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
