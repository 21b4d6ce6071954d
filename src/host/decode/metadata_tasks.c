/* Takes the notes of a preemptive kernel: its names, its deadlines and its tables of tasks. */
#include "host/decode/metadata.h"
#include "host/util/time_range.h"

#include <stdlib.h>
#include <string.h>

/* A catalog holds fewer, so only a made-up stream loses any. */
#define LABELS_MAX 65536u

bool take_label_note(struct metadata *metadata, const struct kymo_label_note *note)
{
    struct labels *labels = note->kind == KYMO_NOTE_OBJECT_NAME ? &metadata->kernel.object_names
                                                                : &metadata->kernel.interrupt_names;
    uint32_t index = id_map_get(&labels->by_number, note->number);

    if (index == NO_INDEX && labels->texts.count == LABELS_MAX)
        return false;
    if (index == NO_INDEX) {
        index = (uint32_t)labels->texts.count;
        id_map_put(&labels->by_number, note->number, index);
        LIST_EXTEND(labels->texts, (size_t)index + 1);
    }
    free(labels->texts.items[index]);
    labels->texts.items[index] = note_text(note->name);
    return true;
}

const char *label_of(const struct labels *labels, uint64_t number)
{
    uint32_t index = id_map_get(&labels->by_number, number);

    return index != NO_INDEX ? labels->texts.items[index] : NULL;
}

bool take_deadline_note(struct metadata *metadata, const struct kymo_deadline_note *note)
{
    LIST_EXTEND(metadata->kernel.deadlines, note->node + 1);
    metadata->kernel.deadlines.items[note->node] = note->ns;
    return true;
}

/* The row's last bytes are left out where they are zero. */
static void copy_row(void *row, size_t size, struct kymo_text_field bytes)
{
    memset(row, 0, size);
    memcpy(row, bytes.bytes, earlier_of(size, bytes.size));
}

#define TAKE_ROW(list)                                                                             \
    LIST_EXTEND(list, note->index + 1);                                                            \
    copy_row(&(list).items[note->index], sizeof *(list).items, note->bytes)

bool take_task_row_note(struct metadata *metadata, const struct kymo_task_row_note *note)
{
    struct kernel_tables *kernel = &metadata->kernel;

    if (note->table == KYMO_TABLE_SUMMARY) {
        copy_row(&kernel->first_row, sizeof kernel->first_row, note->bytes);
        /* A stream that goes on repeats its tables, and leaves out the rows that are free by then.
         */
        LIST_EXTEND(kernel->entries, 1);
        memset(kernel->entries.items, 0, kernel->entries.count * sizeof *kernel->entries.items);
    } else if (note->table == KYMO_TABLE_HISTORIES) {
        TAKE_ROW(kernel->histories);
    } else if (note->table == KYMO_TABLE_INTERRUPTS) {
        TAKE_ROW(kernel->interrupts);
    } else if (note->table == KYMO_TABLE_WAKES) {
        TAKE_ROW(kernel->wakes);
    } else if (note->table == KYMO_TABLE_LOCKS) {
        TAKE_ROW(kernel->locks);
    } else if (note->table == KYMO_TABLE_TASKS) {
        TAKE_ROW(kernel->entries);
        kernel->entries.items[note->index].executor %= KYMO_EXECUTOR_LIMIT;
    }
    return true;
}

void kernel_tables_free(struct kernel_tables *kernel)
{
    struct labels *both[] = {&kernel->object_names, &kernel->interrupt_names};

    for (size_t i = 0; i < COUNT_OF(both); i++) {
        LIST_FREE_EACH(both[i]->texts, free);
        id_map_free(&both[i]->by_number);
    }
    free(kernel->deadlines.items);
    free(kernel->histories.items);
    free(kernel->interrupts.items);
    free(kernel->wakes.items);
    free(kernel->entries.items);
    free(kernel->locks.items);
}
