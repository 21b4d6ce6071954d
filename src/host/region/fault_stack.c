#include "host/region/fault_stack.h"

#include "format/region_read.h"

#include <string.h>

/* The stack is read in small parts, since the memory may end just above it. */
#define PART_BYTES 64u
#define STACK_BYTES 4096u

/* Cortex-M's exception frame: its words, and the bits of the status register in it. */
#define FRAME_LINK 5u
#define FRAME_PC 6u
#define FRAME_STATUS 7u
#define FRAME_WORDS 8u
#define FLOAT_WORDS 18u
#define IS_THUMB (1u << 24)
#define IS_PADDED (1u << 9)

struct fault {
    uint64_t pc;
    uint64_t link;
    uint64_t stack_pointer;
    /* In the order of the port's kymo_find_stacks. */
    uint64_t hints[3];
    size_t hint_count;
};

struct stack_copy {
    uint64_t address;
    size_t size;
    uint32_t words[STACK_BYTES / 4];
};

static struct fault first_fault(const struct kymo_region_view *view)
{
    struct fault fault = {0};

    for (uint32_t ring = 0; ring < view->shape.rings && fault.pc == 0; ring++) {
        bool is_in_batch = false;

        for (uint64_t i = kymo_ring_oldest(view, ring); i < kymo_ring_end(&view->rings[ring]);
             i++) {
            const uint32_t *item = kymo_ring_item(view, ring, i);
            kymo_event event = kymo_word_event(item[0]);
            uint64_t data = 0;

            memcpy(&data, item + 1, view->shape.word_size);
            if (event == KYMO_EVENT_FATAL_CODE && fault.pc == 0)
                is_in_batch = true;
            else if (is_in_batch && event == KYMO_EVENT_LINE && fault.pc == 0)
                fault.pc = data;
            else if (is_in_batch && event == KYMO_EVENT_CALLER)
                fault.link = data + 2;
            else if (is_in_batch && event == KYMO_OWN_STACK_POINTER)
                fault.stack_pointer = data;
            else if (is_in_batch && event == KYMO_OWN_STACK_HINT &&
                     fault.hint_count < COUNT_OF(fault.hints))
                fault.hints[fault.hint_count++] = data;
            else
                is_in_batch = false;
        }
    }
    return fault;
}

static void copy_stack(struct stack_copy *copy, uint64_t address, size_t most, target_reader *read,
                       void *context)
{
    copy->address = address;
    for (copy->size = 0; address != 0 && copy->size + PART_BYTES <= most;) {
        size_t part = PART_BYTES - (address + copy->size) % PART_BYTES;

        if (!read(context, address + copy->size, (uint8_t *)copy->words + copy->size, part))
            break;
        copy->size += part;
    }
}

/* Returns the stack pointer from before the exception whose frame is in the copy, or 0. */
static uint64_t above_exception_frame(const struct stack_copy *copy, const struct fault *fault)
{
    for (size_t i = 0; i + FRAME_WORDS <= copy->size / 4; i++) {
        const uint32_t *frame = &copy->words[i];
        uint64_t end = copy->address + 4 * (i + FRAME_WORDS);

        if (frame[FRAME_PC] == fault->pc && (frame[FRAME_STATUS] & IS_THUMB) != 0 &&
            (fault->link == 0 || (frame[FRAME_LINK] & ~1u) == fault->link))
            return end + (end == fault->hints[2] ? 4 * FLOAT_WORDS : 0) +
                   (frame[FRAME_STATUS] & IS_PADDED ? 4 : 0);
    }
    return 0;
}

static void note_word(struct note_list *notes, uint64_t place, uint64_t value)
{
    ADD_NOTE(notes, crash_words, .pairs = {place, value}, .pairs_count = 2);
}

void note_fault_stack(const struct kymo_region_view *view, const struct firmware_layout *layout,
                      target_reader *read, void *context, struct note_list *notes)
{
    struct fault fault = layout->region_size != 0 ? first_fault(view) : (struct fault){0};
    uint32_t word_size = view->shape.word_size;
    struct stack_copy copy;

    for (size_t i = 0; i < 2 && fault.stack_pointer == 0; i++) {
        copy_stack(&copy, fault.hints[i], i == 0 ? 2 * PART_BYTES : STACK_BYTES / 4, read, context);
        fault.stack_pointer = above_exception_frame(&copy, &fault);
    }
    copy_stack(&copy, fault.stack_pointer, STACK_BYTES, read, context);
    if (copy.size == 0)
        return;
    note_word(notes, KYMO_FAULT_STACK_PLACE, copy.address);
    /* As in a crash on Linux, only words that point to code or into the stack are kept. */
    for (size_t i = 0; i < copy.size / word_size; i++) {
        uint64_t word = 0;

        memcpy(&word, (const uint8_t *)copy.words + i * word_size, word_size);
        if (word != 0 && (word - layout->code_start < layout->code_end - layout->code_start ||
                          word - copy.address < copy.size))
            note_word(notes, KYMO_FIRST_STACK_PLACE + i, word);
    }
}
