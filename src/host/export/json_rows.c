#include "host/export/json_rows.h"

#include <stdlib.h>
#include <string.h>

void json_write_member(struct json_document *document, const char *key, json_object *value)
{
    fprintf(document->out, "  \"%s\": ", key);
    json_write(value, document->out);
    fputs(",\n", document->out);
}

void json_begin_rows(struct json_document *document, const char *key)
{
    fprintf(document->out, "  \"%s\": [", key);
    document->key = key;
    document->rows = document->bytes = document->dropped = 0;
}

void json_write_row(struct json_document *document, json_object *row)
{
    char *text = json_take_text(row);

    document->bytes += strlen(text);
    if (document->bytes > document->list_bytes_max)
        document->dropped++;
    else
        fprintf(document->out, "%s\n    %s", document->rows++ == 0 ? "" : ",", text);
    free(text);
}

void json_end_rows(struct json_document *document)
{
    fputs(document->rows != 0 ? "\n  ],\n" : "],\n", document->out);
    if (document->dropped == 0)
        return;
    if (document->rows_left_out == NULL)
        document->rows_left_out = json_new();
    json_set(document->rows_left_out, document->key, json_number(document->dropped));
}
