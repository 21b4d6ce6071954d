/* The hooks around an interrupt or a signal handler. */
#include "core/interrupts.h"

#include "core/nesting.h"
#include "core/ring.h"
#include "core/task_states.h"
#include "core/threads.h"

#if KYMO_WITH_NESTING

static uint64_t record_edge(struct kymo_recorder *recorder, kymo_event event, uintptr_t vector,
                            struct kymo_interval *interval)
{
    if (!kymo_is_on(event))
        return kymo_interval_counter(interval);
    return kymo_ring_write(recorder, &(struct kymo_item){event, vector}, 1, interval);
}

void kymo_interrupt_entry_slow(uintptr_t vector)
{
    struct kymo_recorder *recorder = kymo_running();

    if (recorder == NULL)
        return;
    kymo_register_thread(recorder);

    uint32_t level = kymo_nest_push(recorder, KYMO_FRAME_INTERRUPT);

    if (level == KYMO_NO_LEVEL) {
        kymo_port_context()->unframed++;
        kymo_record(KYMO_EVENT_INTERRUPT_ENTRY, vector);
        return;
    }

    struct kymo_frame *frame = kymo_frame_at(level);
    struct kymo_interval interval = {&frame->taken, 0, false, 0};

    kymo_store_64(&frame->taken, 0);

    uint64_t now = record_edge(recorder, KYMO_EVENT_INTERRUPT_ENTRY, vector, &interval);

    frame->since = kymo_interval_ticks(&interval, now);
    kymo_nest_pause(recorder, level, now);
}

void kymo_interrupt_exit_slow(uintptr_t vector)
{
    struct kymo_recorder *recorder = kymo_running();
    struct kymo_context *context = kymo_port_context();
    uint32_t level = KYMO_NO_LEVEL;

    if (recorder == NULL)
        return;
    kymo_register_thread(recorder);
    if (context->unframed != 0)
        context->unframed--;
    else
        level = kymo_nest_find(recorder, KYMO_FRAME_INTERRUPT);
    if (level == KYMO_NO_LEVEL) {
        kymo_record(KYMO_EVENT_INTERRUPT_EXIT, vector);
        return;
    }

    struct kymo_frame *frame = kymo_frame_at(level);
    struct kymo_interval interval = {&frame->taken, frame->since, false, 0};
    uint64_t now = record_edge(recorder, KYMO_EVENT_INTERRUPT_EXIT, vector, &interval);
    uint64_t ticks = kymo_interval_ticks(&interval, now);

    kymo_nest_take(recorder, level, ticks);
    kymo_nest_pop(recorder, level);
    if (kymo_load(&kymo_table_hooks) != NULL)
        kymo_table_hooks->interrupt(vector, ticks, now);
}

#elif KYMO_WITH_EVENTS && !KYMO_LEAN

void kymo_on_interrupt_entry(uintptr_t vector)
{
#if KYMO_ON_FIRMWARE
    kymo_port_enter_interrupt();
#endif
    kymo_record(KYMO_EVENT_INTERRUPT_ENTRY, vector);
}

void kymo_on_interrupt_exit(uintptr_t vector)
{
    kymo_record(KYMO_EVENT_INTERRUPT_EXIT, vector);
}

#endif
