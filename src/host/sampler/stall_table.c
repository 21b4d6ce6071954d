#include "host/sampler/stall_table.h"

#include "host/model/profile.h"
#include "host/symbols/code_files.h"

#include <stdlib.h>
#include <string.h>

/* Stalls of further kinds are summed by their cause alone. */
#define SUMS_MAX 256u

static struct stall_sum *find_sum(struct ledger *ledger, uint32_t node,
                                  const struct explanation *why)
{
    for (size_t i = 0; i < ledger->sums.count; i++) {
        if (ledger->sums.items[i].node == node &&
            is_same_explanation(&ledger->sums.items[i].why, why))
            return &ledger->sums.items[i];
    }
    return NULL;
}

static void add_to_sum(struct ledger *ledger, struct noted_stall stall)
{
    struct stall_sum *sum = find_sum(ledger, stall.node, &stall.why);

    if (sum == NULL && ledger->sums.count >= SUMS_MAX) {
        stall.node = KYMO_NODE_OTHER;
        stall.why = (struct explanation){.cause = stall.why.cause};
        sum = find_sum(ledger, stall.node, &stall.why);
    }
    if (sum == NULL)
        sum = LIST_ADD(ledger->sums);
    sum->node = stall.node;
    sum->count++;
    sum->total_ns += stall.duration_ns;
    if (stall.duration_ns < sum->longest_ns)
        return;
    stall_stack_free(&sum->why.stack);
    sum->longest_ns = stall.duration_ns;
    sum->why = stall.why;
    memset(&sum->why.stack.frames, 0, sizeof sum->why.stack.frames);
    for (size_t i = 0; i < stall.why.stack.frames.count; i++)
        add_stall_frame(&sum->why.stack, stall.why.stack.frames.items[i]);
}

void ledger_add(struct ledger *ledger, struct noted_stall stall)
{
    if ((stall.flags & STALL_IS_BETWEEN_RUNS) != 0) {
        *LIST_ADD(ledger->unsure) = stall;
        return;
    }
    add_to_sum(ledger, stall);
    *LIST_ADD(ledger->worst) = stall;
    if (ledger->worst.count <= STALLS_KEPT)
        return;

    struct noted_stall *least = ledger->worst.items;

    /* Of equals, the latest goes, as in the report. */
    for (size_t i = 1; i < ledger->worst.count; i++) {
        const struct noted_stall *other = &ledger->worst.items[i];

        if (other->duration_ns < least->duration_ns ||
            (other->duration_ns == least->duration_ns && other->start_ns > least->start_ns))
            least = &ledger->worst.items[i];
    }
    stall_stack_free(&least->why.stack);
    *least = ledger->worst.items[--ledger->worst.count];
}

/* Each frame and each stack is written once, and then known by its number. */
struct note_writer {
    struct note_list *notes;
    struct id_map frame_by_hash;
    struct id_map stack_by_hash;
};

/* Gives the next number to a hash that is new. */
static bool take_number(struct id_map *map, uint64_t hash, uint64_t *number)
{
    *number = id_map_get(map, hash);
    if (*number != NO_INDEX)
        return false;
    *number = map->count;
    id_map_put(map, hash, map->count);
    return true;
}

static uint64_t write_frame(struct note_writer *writer, const struct stall_frame *frame)
{
    uint64_t number;

    if (take_number(&writer->frame_by_hash,
                    hash_bytes(frame->function, frame->text, strlen(frame->text)), &number)) {
        ADD_NOTE(writer->notes, KYMO_NOTE_STALL_FRAME, number, frame->function, frame->is_runtime);
        add_note_text(writer->notes, frame->text);
    }
    return number;
}

/* Returns its number plus one, or 0 for none. */
static uint64_t write_stack(struct note_writer *writer, const struct stall_stack *stack)
{
    uint64_t flags = (stack->is_truncated ? STACK_IS_TRUNCATED : 0) |
                     (stack->is_uncertain ? STACK_IS_UNCERTAIN : 0);
    uint64_t fields[5 + STALL_FRAMES_MAX] = {KYMO_NOTE_STALL_STACK, 0, flags, stack->passing_frames,
                                             stack->frames.count};
    size_t count = 5;

    if (stack->frames.count == 0)
        return 0;
    for (size_t i = 0; i < stack->frames.count; i++)
        fields[count++] = write_frame(writer, &stack->frames.items[i]);
    if (take_number(&writer->stack_by_hash, hash_bytes(0, fields, count * sizeof *fields),
                    &fields[1]))
        add_note(writer->notes, fields, count);
    return fields[1] + 1;
}

static void write_stalls(struct note_writer *writer, const struct noted_stall *stalls, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct noted_stall *stall = &stalls[i];
        uint64_t stack = write_stack(writer, &stall->why.stack);

        ADD_NOTE(writer->notes, KYMO_NOTE_STALL, stall->executor, stall->node, stall->start_ns,
                 stall->duration_ns, stall->flags, stall->samples, stall->why.cause, stack);
        add_note_text(writer->notes, stall->why.call);
    }
}

static void write_sums(struct note_writer *writer, const struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->sums.count; i++) {
        const struct stall_sum *sum = &ledger->sums.items[i];
        uint64_t stack = write_stack(writer, &sum->why.stack);

        ADD_NOTE(writer->notes, KYMO_NOTE_STALL_SUM, sum->node, sum->count, sum->total_ns,
                 sum->longest_ns, sum->why.cause, stack);
        add_note_text(writer->notes, sum->why.call);
    }
}

void ledger_write(const struct ledger *ledgers, size_t count, uint64_t stall_ns,
                  struct note_list *notes)
{
    struct note_writer writer = {.notes = notes};
    uint32_t obstacles = 0;

    for (size_t i = 0; i < count; i++)
        obstacles |= ledgers[i].obstacles;
    ADD_NOTE(notes, KYMO_NOTE_WATCHER, stall_ns, obstacles);
    for (size_t i = 0; i < count; i++) {
        write_stalls(&writer, ledgers[i].worst.items, ledgers[i].worst.count);
        write_stalls(&writer, ledgers[i].unsure.items, ledgers[i].unsure.count);
        write_sums(&writer, &ledgers[i]);
    }
    id_map_free(&writer.frame_by_hash);
    id_map_free(&writer.stack_by_hash);
}

void ledger_free(struct ledger *ledger)
{
    for (size_t i = 0; i < ledger->worst.count; i++)
        stall_stack_free(&ledger->worst.items[i].why.stack);
    for (size_t i = 0; i < ledger->unsure.count; i++)
        stall_stack_free(&ledger->unsure.items[i].why.stack);
    for (size_t i = 0; i < ledger->sums.count; i++)
        stall_stack_free(&ledger->sums.items[i].why.stack);
    free(ledger->worst.items);
    free(ledger->unsure.items);
    free(ledger->sums.items);
}
