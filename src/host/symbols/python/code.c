/* From a code object and an instruction to a function, a file and a line. */
#include "host/symbols/python/layout.h"

#include <stdlib.h>
#include <string.h>

#define STATE_IN_STRING 32u
#define IS_COMPACT 0x20u
#define IS_ASCII 0x40u
#define DATA_IN_BYTES 32u

#define CODE_HEADER_BYTES 144u
#define LINE_TABLE_MAX (4u << 20)

/* The kinds of entry in a table of 3.11 or later. Those below the first stay on their line. */
enum {
    ONE_LINE_FORM = 10,
    NO_COLUMNS = 13,
    LONG_FORM,
    NO_LOCATION
};

char *python_type_name(struct remote_memory *memory, uint64_t object)
{
    uint64_t type = remote_word(memory, object + TYPE_IN_OBJECT);

    return remote_text(memory, remote_word(memory, type + NAME_IN_TYPE), 64);
}

static bool is_of_type(struct remote_memory *memory, uint64_t object, const char *wanted)
{
    char *name = python_type_name(memory, object);
    bool is_same = strcmp(name, wanted) == 0;

    free(name);
    return is_same;
}

char *python_text(const struct python *python, struct remote_memory *memory, uint64_t object)
{
    uint32_t state = remote_u32(memory, object + STATE_IN_STRING);
    unsigned width = state >> 2 & 7;

    if ((state & IS_COMPACT) == 0 || __builtin_popcount(width) != 1 ||
        !is_of_type(memory, object, "str"))
        return NULL;
    return remote_characters(
        memory, object + (state & IS_ASCII ? python->at.ascii_header : python->at.compact_header),
        remote_word(memory, object + SIZE_IN_OBJECT), width);
}

/* Each of these gives how far the instruction's line is from the first. The table ends in a zero.
 */

/* Pairs of steps in bytes and in lines. In 3.9 the first says where a line begins, and in 3.10
 * where it ends. */
static int64_t line_in_pairs(const uint8_t *table, size_t size, uint64_t offset, bool gives_ends)
{
    int64_t line = 0;
    uint64_t address = 0;

    for (size_t i = 0; i + 1 < size && address + (gives_ends ? 0 : table[i]) <= offset; i += 2) {
        address += table[i];
        if (!gives_ends || table[i + 1] != 0x80)
            line += table[i + 1] - (table[i + 1] & 0x80) * 2;
    }
    return line;
}

static int64_t signed_varint(const uint8_t *next)
{
    uint32_t value = *next & 63u;

    for (unsigned shift = 6; (*next & 64) != 0 && shift < 30; shift += 6)
        value |= (*++next & 63u) << shift;
    return value & 1 ? -(int64_t)(value >> 1) : value >> 1;
}

/* Only the first byte of an entry has its top bit set. It has the kind and the length. */
static int64_t line_in_locations(const uint8_t *table, size_t size, uint64_t offset)
{
    int64_t line = 0;
    uint64_t address = 0;

    for (size_t i = 0; i < size && address <= offset; i++) {
        unsigned kind = table[i] >> 3 & 15;

        if ((table[i] & 0x80) == 0)
            continue;
        address += 2 * ((table[i] & 7u) + 1);
        if (kind == NO_COLUMNS || kind == LONG_FORM)
            line += signed_varint(&table[i + 1]);
        else if (kind >= ONE_LINE_FORM && kind != NO_LOCATION)
            line += kind - ONE_LINE_FORM;
    }
    return line;
}

static uint32_t find_line(const struct python *python, struct remote_memory *memory,
                          const struct python_frame *frame)
{
    unsigned minor = python->symbols.minor;
    uint64_t object = remote_word(memory, frame->code + python->at.line_table);
    uint64_t size = remote_word(memory, object + SIZE_IN_OBJECT);
    uint8_t *table = remote_copy(memory, object + DATA_IN_BYTES, size, LINE_TABLE_MAX);
    /* A frame that has not begun is one instruction before its first. */
    int64_t offset = minor >= 11 ? (int64_t)(frame->instruction - frame->code - python->at.bytecode)
                                 : (int32_t)frame->instruction * (minor == 10 ? INT64_C(2) : 1);
    int64_t line = table == NULL || offset < 0 ? 0
                   : minor >= 11               ? line_in_locations(table, size, (uint64_t)offset)
                                 : line_in_pairs(table, size, (uint64_t)offset, minor == 10);

    free(table);
    return (uint32_t)(remote_u32(memory, frame->code + python->at.first_line) + line);
}

const struct frame *name_python_frame(struct python *python, struct remote_memory *memory,
                                      const struct python_frame *frame)
{
    const struct python_layout *at = &python->at;
    uint64_t header[CODE_HEADER_BYTES / 8];

    remote_read(memory, frame->code, header, sizeof header);
    if (python->code_type == 0 && is_of_type(memory, frame->code, "code"))
        python->code_type = header[TYPE_IN_OBJECT / 8];
    if (python->code_type == 0 || header[TYPE_IN_OBJECT / 8] != python->code_type)
        return NULL;

    /* Another code object may take this one's place, but hardly with all its parts. */
    const uint64_t parts[] = {frame->code,
                              frame->instruction,
                              header[at->name / 8],
                              header[at->file_name / 8],
                              header[at->line_table / 8],
                              header[at->first_line / 8]};
    uint64_t key = hash_bytes(0, parts, sizeof parts);
    const struct frame *named = cached_frame(&python->cache, key);

    if (named != NULL)
        return named;

    char *function = python_text(python, memory, header[at->name / 8]);
    char *file = python_text(python, memory, header[at->file_name / 8]);

    if (function != NULL && file != NULL)
        return cache_frame(
            &python->cache, key,
            make_script_frame(LANGUAGE_PYTHON, function, file, find_line(python, memory, frame)));
    free(function);
    free(file);
    return NULL;
}
