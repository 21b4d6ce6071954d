/* The rows of the tables of tasks, as notes. */
#include "format/note.h"
#include "format/region_stream.h"

#define ROW_SIZE_MAX sizeof(struct kymo_task_history)

/* These are the fields of the task row note in notes.def. Its writer would take more flash. */
static bool put_row(struct kymo_stream_writer *writer, uint32_t table, uint32_t index,
                    const void *row, uint32_t size)
{
    uint8_t note[8 + ROW_SIZE_MAX];
    uint8_t *bytes = kymo_note_put_number(note + 2, index);

    note[0] = KYMO_NOTE_TASK_ROW;
    note[1] = (uint8_t)table;
    /* Zeros at the end are left out, and so is a row of nothing else. */
    while (size != 0 && ((const volatile uint8_t *)row)[size - 1] == 0)
        size--;
    return size == 0 || kymo_stream_put_note(
                            writer, note, (size_t)(kymo_note_put_string(bytes, row, size) - note));
}

bool kymo_stream_task_tables(const struct kymo_region_view *view, struct kymo_cursor *cursor,
                             uint64_t now)
{
    const struct kymo_region_view *known = kymo_known(view);
    uint32_t number = 1;

    if (known->shape.rows[KYMO_TABLE_TASKS] == 0)
        return true;
    if (cursor->rows_sent == 0) {
        struct {
            struct kymo_task_summary summary;
            uint64_t now;
        } first = {known->header->tasks, now};

        if (!put_row(&cursor->writer, KYMO_TABLE_SUMMARY, 0, &first, sizeof first))
            return false;
        cursor->rows_sent = 1;
    }

    const uint8_t *row = known->tables[0];

    for (uint32_t table = 0; table < KYMO_TASK_TABLES; table++) {
        uint32_t size = kymo_row_size(table);

        for (uint32_t i = 0; i < known->shape.rows[table]; i++, number++, row += size) {
            /* A stream that goes on has the events, and needs only what they began from. */
            if (number < cursor->rows_sent ||
                (cursor->writer.sink == NULL && !kymo_cursor_ends(cursor) &&
                 table != KYMO_TABLE_TASKS))
                continue;
            if (!put_row(&cursor->writer, table, i, row, size))
                return false;
            cursor->rows_sent = number + 1;
        }
    }
    return true;
}
