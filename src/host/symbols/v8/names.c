/* From a function and a position in its source to a name, a script and a line. */
#include "host/symbols/v8/heap.h"

#include <stdlib.h>
#include <string.h>

/* A string's instance type has its form and its width. */
#define TYPE_IN_MAP 12u
#define FORM_BITS 7u
#define IS_ONE_BYTE 8u
#define IS_UNCACHED 16u

enum form {
    SEQUENTIAL,
    JOINED,
    EXTERNAL,
    SLICED,
    THIN = 5
};

#define LENGTH_IN_STRING 12u
#define FIRST_IN_STRING 16u
#define SECOND_IN_STRING 24u

#define SOURCE_IN_SCRIPT 8u
#define NAME_IN_SCRIPT 16u
#define LINE_OFFSET_IN_SCRIPT 24u

/* With this many variables, a scope has a table of their names in place of the names. */
#define INLINE_NAMES_MAX 75u
#define NAME_SLOTS 4u

#define PIECES_MAX 256u
#define SOURCE_BYTES_MAX (64u << 20)
#define READ_BYTES (64u << 10)

struct piece {
    uint64_t address;
    uint64_t length;
    unsigned width;
};

typedef LIST(struct piece) piece_list;

static uint32_t length_of(struct v8 *v8, uint64_t string)
{
    return remote_u32(v8->memory, address_of(string) + LENGTH_IN_STRING);
}

/* Lists where a string's characters are. The caller frees the items. */
static piece_list find_pieces(struct v8 *v8, uint64_t string)
{
    piece_list pieces = {0};
    LIST(uint64_t) later = {0};
    uint64_t skipped = 0;
    uint64_t length = length_of(v8, string);

    for (size_t steps = 0; steps < PIECES_MAX && v8_kind_of(v8, string) == V8_STRING; steps++) {
        uint64_t type = v8_field(v8, v8_field(v8, string, 0), TYPE_IN_MAP);
        uint64_t first = v8_field(v8, string, FIRST_IN_STRING);
        uint64_t second = v8_field(v8, string, SECOND_IN_STRING);
        unsigned width = type & IS_ONE_BYTE ? 1 : 2;
        enum form form = type & FORM_BITS;

        if (form == JOINED) {
            *LIST_ADD(later) = second;
            length = length_of(v8, first);
        }
        skipped += form == SLICED ? (uint32_t)integer_of(second) : 0;
        if (form != SEQUENTIAL && form != EXTERNAL) {
            string = first;
            continue;
        }
        if (form == EXTERNAL && (type & IS_UNCACHED) != 0)
            break;
        *LIST_ADD(pieces) = (struct piece){
            (form == EXTERNAL ? second : address_of(string) + FIRST_IN_STRING) + skipped * width,
            length, width};
        string = later.count != 0 ? later.items[--later.count] : 0;
        skipped = 0;
        length = length_of(v8, string);
    }
    free(later.items);
    return pieces;
}

/* It is empty for anything but a string. The caller frees it. */
static char *text_of(struct v8 *v8, uint64_t string)
{
    piece_list pieces = find_pieces(v8, string);
    char *text = copy_text("");

    for (size_t i = 0; i < pieces.count && strlen(text) < 1000; i++) {
        const struct piece *piece = &pieces.items[i];
        char *part = remote_characters(v8->memory, piece->address, piece->length, piece->width);
        char *longer = format_text("%s%s", text, part != NULL ? part : "");

        free(part);
        free(text);
        text = longer;
    }
    free(pieces.items);
    return text;
}

/* A function that has been compiled has its name in its scope, just after the variables. */
static char *function_name(struct v8 *v8, uint64_t info)
{
    uint64_t scope = v8_field_of_kind(v8, info, V8_SCOPE_INFO);
    uint64_t variables = (uint32_t)integer_of(v8_field(v8, scope, 24));
    uint64_t slot = 1 + v8->symbols.first_scope_variable + variables +
                    (variables < INLINE_NAMES_MAX ? variables : 1);

    for (uint64_t i = slot; i < slot + NAME_SLOTS; i++) {
        uint64_t field = v8_field(v8, scope, 8 * i);

        if (!is_object(field))
            continue;
        if (v8_kind_of(v8, field) != V8_STRING)
            break;
        if (length_of(v8, field) != 0)
            return text_of(v8, field);
    }
    return copy_text("(anonymous)");
}

static void find_line_ends(struct v8 *v8, uint64_t source, struct line_ends *lines)
{
    piece_list pieces = find_pieces(v8, source);
    uint8_t *bytes = allocate(READ_BYTES, 1);
    uint32_t position = 0;

    lines->ends.count = 0;
    for (size_t i = 0; i < pieces.count; i++) {
        const struct piece *piece = &pieces.items[i];
        uint64_t size = piece->length * piece->width;

        for (uint64_t done = 0; done < size && position < SOURCE_BYTES_MAX; done += READ_BYTES) {
            size_t part = size - done < READ_BYTES ? size - done : READ_BYTES;

            if (!remote_read(v8->memory, piece->address + done, bytes, part))
                break;
            for (size_t at = 0; at < part; at += piece->width, position++) {
                if (bytes[at] == '\n' && (piece->width == 1 || bytes[at + 1] == 0) &&
                    lines->ends.count < SOURCE_BYTES_MAX / 64)
                    *LIST_ADD(lines->ends) = position;
            }
        }
    }
    /* The last entry says how much of the source is known. */
    *LIST_ADD(lines->ends) = position;
    free(bytes);
    free(pieces.items);
}

/* Returns 0 if the line is not known. The source itself is not kept. */
static uint32_t line_at(struct v8 *v8, uint64_t script, const char *name, int64_t position)
{
    uint64_t source = v8_field(v8, script, SOURCE_IN_SCRIPT);
    uint64_t key = hash_text(script + length_of(v8, source), name);
    struct line_ends *lines = v8->scripts;
    size_t low = 0;

    while (lines != v8->scripts + SCRIPTS_KEPT && lines->key != key)
        lines++;
    if (lines == v8->scripts + SCRIPTS_KEPT) {
        lines = &v8->scripts[v8->next_script++ % SCRIPTS_KEPT];
        lines->key = key;
        find_line_ends(v8, source, lines);
    }
    for (size_t high = lines->ends.count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (lines->ends.items[middle] < position)
            low = middle + 1;
        else
            high = middle;
    }
    return position < 0 || low == lines->ends.count
               ? 0
               : (uint32_t)low + 1 +
                     (uint32_t)integer_of(v8_field(v8, script, LINE_OFFSET_IN_SCRIPT));
}

const struct frame *v8_make_frame(struct v8 *v8, uint64_t function_info, int64_t position)
{
    uint64_t script = v8_field_of_kind(v8, function_info, V8_SCRIPT);

    if (script == 0)
        return NULL;

    char *name = text_of(v8, v8_field(v8, script, NAME_IN_SCRIPT));
    /* A module's name is its URL. */
    char *file = copy_text(name[0] == '\0'                    ? "(eval)"
                           : strncmp(name, "file://", 7) == 0 ? name + 7
                                                              : name);
    uint32_t line = line_at(v8, script, name, position);

    free(name);
    return make_script_frame(LANGUAGE_JAVASCRIPT, function_name(v8, function_info), file, line);
}
