#include "core/threads.h"

#include "core/errors.h"
#include "format/note.h"

static void kymo_log_thread(struct kymo_recorder *recorder, struct kymo_context *context)
{
    const struct kymo_region_view *view = kymo_view(recorder);
    uint32_t number = kymo_port_add(&view->header->thread_count, 1);
    struct kymo_thread_entry *entry = &view->threads[number & (view->shape.threads - 1)];

    kymo_port_identify(context);
    /* Partner of both stamps: kymo_read_thread. */
    kymo_store(&entry->stamp, 0);
    kymo_fence_release();
    kymo_store(&entry->id, context->thread);
    kymo_copy_shared(entry->name, context->name, sizeof entry->name);
    kymo_store_release(&entry->stamp, number + 1);
    context->log_number = number;
}

void kymo_register_thread_now(struct kymo_recorder *recorder)
{
    struct kymo_context *context = kymo_port_context();

    /*
     * This is read first, so that after a restart during the next call the thread registers again.
     */
    uint32_t generation = kymo_load_acquire(&recorder->generation);

    kymo_port_first_hook();
    context->stack = context->unframed = 0;
    for (uint32_t i = 0; i < KYMO_NESTING_MAX; i++)
        context->frames[i].who = KYMO_FRAME_EMPTY;
    /* The thread's next mark is its first in this recording. */
    context->ring = NULL;
    kymo_log_thread(recorder, context);
    context->generation = generation;
}

void kymo_keep_thread_logged(struct kymo_recorder *recorder, struct kymo_context *context)
{
    uint32_t age = kymo_load(&kymo_view(recorder)->header->thread_count) - context->log_number;

    if (age > kymo_view(recorder)->shape.threads - kymo_view(recorder)->shape.threads / 4)
        kymo_log_thread(recorder, context);
}

int kymo_name_thread(const char *name)
{
    struct kymo_context *context = kymo_port_context();
    struct kymo_recorder *recorder = kymo_running();

    if (name == NULL || name[0] == '\0')
        return -KYMO_EINVAL;

    size_t length = kymo_text_length(name, sizeof context->name - 1);

    __builtin_memcpy(context->name, name, length);
    __builtin_memset(context->name + length, 0, sizeof context->name - length);
    /* A thread that has not written yet is logged at its first event. */
    if (recorder != NULL && context->generation == kymo_load(&recorder->generation))
        kymo_log_thread(recorder, context);
    return 0;
}
