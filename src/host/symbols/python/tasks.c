/*
 * Finds the asyncio task that is running. Each version keeps that in another private place. But the
 * task's own code is what resumed the coroutine, so the native stack has a pointer to the task.
 */
#include "host/symbols/python/layout.h"

#include <fnmatch.h>
#include <stdlib.h>

#define CO_COROUTINE 0x80u

#define STACK_BYTES_SEARCHED 4096u
#define TASK_WORDS 24u

/* Returns the object with the task's name, which is the field after its coroutine; or 0. */
static uint64_t name_in_task(struct remote_memory *memory, uint64_t task, uint64_t coroutine)
{
    uint64_t words[TASK_WORDS];
    uint64_t name = 0;

    remote_read(memory, task, words, sizeof words);
    for (size_t i = TASK_WORDS / 2 - 2; i + 1 < TASK_WORDS && name == 0; i++)
        name = words[i] == coroutine ? words[i + 1] : 0;

    char *type = name != 0 ? python_type_name(memory, task) : NULL;

    name = type != NULL && fnmatch("*Task*", type, 0) == 0 ? name : 0;
    free(type);
    return name;
}

char *find_task_name(struct python *python, struct remote_memory *memory,
                     const python_frames *frames)
{
    const struct python_layout *at = &python->at;
    const struct python_frame *root = NULL;
    uint64_t name = 0;

    for (size_t i = frames->count; i-- > 0 && root == NULL;) {
        if (remote_u32(memory, frames->items[i].code + at->code_flags) & CO_COROUTINE)
            root = &frames->items[i];
    }
    if (root == NULL)
        return NULL;

    uint64_t coroutine = at->coroutine != 0 ? remote_word(memory, root->address + at->coroutine)
                                            : root->address - at->frame_in_coroutine;
    uint64_t key = hash_bytes(root->code, &coroutine, sizeof coroutine);
    uint64_t stack = root->stack_address;

    /* A task is found again where it was, unless it has ended. */
    if (key == python->task_key)
        name = name_in_task(memory, python->task, coroutine);
    for (uint64_t place = stack; stack != 0 && name == 0 && place < stack + STACK_BYTES_SEARCHED;
         place += 8) {
        python->task_key = key;
        python->task = remote_word(memory, place);
        if (python->task % 16 == 0 && python->task - stack + (1u << 20) > 2u << 20)
            name = name_in_task(memory, python->task, coroutine);
    }

    /* From 3.12 on, a default name is only a number until someone asks for it. */
    char *text = name != 0 ? python_text(python, memory, name) : NULL;

    if (text != NULL && fnmatch("Task-[0-9]*", text, 0) != 0)
        return text;
    free(text);
    return python_text(python, memory, remote_word(memory, root->code + at->name));
}
