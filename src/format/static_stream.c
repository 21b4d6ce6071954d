#include "format/static_stream.h"

#include "format/figure_notes.h"

#if KYMO_ON_FIRMWARE

/* Small, since a fault on the line costs a whole block. */
#define BLOCK_ITEMS 256u

#define TRUSTED_ITEMS (KYMO_RING_ITEMS - KYMO_UNTRUSTED_ITEMS)

/* This and the end note are written byte by byte, so that the smallest firmware needs no table. */
static void put_identity(struct kymo_stream_writer *writer)
{
    uint8_t note[6 * KYMO_NUMBER_MAX_SIZE + sizeof KYMO_PLATFORM];
    uint8_t *end = note;

    *end++ = KYMO_NOTE_STREAM;
    *end++ = KYMO_STREAM_HAS_END | KYMO_LEAN * KYMO_STREAM_IS_LEAN;
    *end++ = KYMO_CORES;
    end = kymo_note_put_number(end, kymo_region.header.frequency);
    /* The pid. */
    *end++ = 0;
    end = kymo_note_put_number(end, kymo_region.header.started.uptime);
    *end++ = sizeof KYMO_PLATFORM - 1;
    __builtin_memcpy(end, kymo_region.header.process.name, sizeof KYMO_PLATFORM - 1);
    kymo_stream_put_note(writer, note, (size_t)(end - note) + sizeof KYMO_PLATFORM - 1);
}

/* Oldest first, so that a core's latest name holds. */
static void put_cores(struct kymo_stream_writer *writer)
{
    for (uint32_t i = 0; i < KYMO_THREAD_SLOTS; i++) {
        const struct kymo_thread_entry *entry =
            &kymo_region.threads[(kymo_region.header.thread_count + i) % KYMO_THREAD_SLOTS];

        /* Partner: kymo_log_thread. */
        if (kymo_load_acquire(&entry->stamp) == 0)
            continue;
        kymo_stream_put(writer, KYMO_EVENT_THREAD_ID, entry->id);
        kymo_stream_put_text(writer, KYMO_EVENT_THREAD_NAME, entry->name, sizeof entry->name);
    }
}

static void begin_block(struct kymo_stream_writer *writer, uint32_t core, uintptr_t missed)
{
    kymo_stream_sync(writer);
    kymo_stream_put(writer, KYMO_EVENT_PROCESSOR, core);
    if (missed != 0)
        kymo_stream_put(writer, KYMO_EVENT_PER_CPU_OVERFLOW, missed);
}

static void put_ring(struct kymo_stream_writer *writer, uint32_t core)
{
    const struct kymo_ring *ring = &kymo_region.rings[core];
    uint64_t end = kymo_ring_end(ring);
    uintptr_t missed = end == (uintptr_t)end ? (uintptr_t)end : UINTPTR_MAX;
    uint32_t left = missed < TRUSTED_ITEMS ? (uint32_t)missed : TRUSTED_ITEMS;

    missed -= left;
    kymo_stream_sync(writer);
    for (; left != 0; left--) {
        uint32_t number = (uint32_t)end - left;
        const uint32_t *slot = &kymo_region.items[core][number % KYMO_RING_ITEMS * KYMO_ITEM_WORDS];
        uint32_t word = kymo_load(slot);
        uintptr_t data;

        kymo_copy_shared(&data, slot + 1, sizeof data);
        /* As in kymo_ring_oldest: the item was whole if the writer is still clear of it. */
        kymo_fence_acquire();
        if (kymo_load(kymo_low_half(&ring->head)) - 2 * number > 2 * TRUSTED_ITEMS + 1) {
            /* Just behind a writer that is faster, it would lose every item. */
            missed += left - left / 2;
            left = left / 2 + 1;
            continue;
        }
        if (missed != 0 || writer->block_items % BLOCK_ITEMS == 0)
            begin_block(writer, core, missed);
        missed = 0;
        kymo_stream_put_word(writer, word, data);
    }
    if (missed != 0)
        begin_block(writer, core, missed);
    kymo_stream_sync(writer);
}

/* What is left of kymo_stream_totals without accounting. */
static void put_end(struct kymo_stream_writer *writer, uint64_t uptime)
{
    uint8_t note[2 + KYMO_NUMBER_MAX_SIZE];
    uint8_t *end = kymo_note_put_number(note + 1, uptime);

    note[0] = KYMO_NOTE_END;
    *end++ = (uint8_t)kymo_region.header.ending;
    kymo_stream_put_note(writer, note, (size_t)(end - note));
}

/* It changes with every hook and every interrupt that is taken out of an executor's time. */
static uint32_t sum_activity(void)
{
    uint32_t sum = 0;

    for (uint32_t i = 0; i != KYMO_EXECUTOR_SLOTS; i++)
        sum += kymo_load(&kymo_region.executors[i].version) +
               kymo_load(kymo_low_half(&kymo_region.executors[i].taken));
    return sum;
}

void kymo_catch_up(struct kymo_cursor *cursor)
{
    uint32_t seen = sum_activity();

    if (seen == cursor->activity)
        return;
    cursor->activity = seen;
    cursor->now.counter = kymo_read_counter();
    cursor->now.uptime = kymo_port_uptime(cursor->now.counter);
}

void kymo_stream_static_region(kymo_byte_sink *sink, void *context, uint64_t now)
{
    struct kymo_cursor cursor = {.writer = {.sink = sink, .context = context},
                                 .ring_count = KYMO_CORES};
    struct kymo_stream_writer *writer = &cursor.writer;

    cursor.activity = KYMO_WITH_ACCOUNTING ? sum_activity() : 0;
    kymo_stream_header(NULL, &cursor);
    put_identity(writer);
    put_cores(writer);
    kymo_stream_catalog(NULL, &cursor);
    for (uint32_t core = 0; core < KYMO_CORES; core++)
        put_ring(writer, core);
    if (KYMO_WITH_ACCOUNTING) {
        cursor.now = (struct kymo_anchor){now, kymo_port_uptime(now)};
        kymo_stream_totals(NULL, &cursor);
    } else {
        if (KYMO_LEAN)
            kymo_stream_task_tables(NULL, &cursor, now);
        put_end(writer, kymo_port_uptime(now));
    }
    kymo_stream_sync(writer);
}

#endif
