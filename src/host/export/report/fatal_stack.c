/* The frames of a fatal error, by name. */
#include "host/export/report/report.h"
#include "host/symbols/unwind.h"

#include <stdlib.h>

static void add_frame(struct named_stack *named, struct symbols *symbols, struct code_point code,
                      bool is_function)
{
    char *text = format_text("%s", symbols_describe(symbols, code.address, code.ns, is_function));

    for (unsigned steps = 1; text != NULL; steps++) {
        *LIST_ADD(named->frames) = text;
        text = is_function ? NULL : symbols_describe_caller(symbols, code.address, code.ns, steps);
    }
}

/* A frame is "FUNCTION at FILE:LINE", or less. */
static bool is_same_function(const char *frame, const char *other)
{
    const char *end = strstr(frame, " at ");
    size_t size = end != NULL ? (size_t)(end - frame) : strlen(frame);

    return strncmp(frame, other, size) == 0 &&
           (other[size] == '\0' || strncmp(other + size, " at ", 4) == 0);
}

/* Firmware gives the instruction and its link register. Returns how many calls those cover. */
static size_t add_fault_frames(struct named_stack *named, struct symbols *symbols,
                               const struct fatal *fatal)
{
    size_t covered = 0;

    if (fatal->pc != 0)
        add_frame(named, symbols, (struct code_point){fatal->pc, fatal->ns}, false);
    if (fatal->caller != 0 &&
        (fatal->pc == 0 || symbols_may_be_caller(symbols, fatal->pc, fatal->caller)))
        add_frame(named, symbols, (struct code_point){fatal->caller, fatal->ns}, false);
    for (size_t i = 0; i < named->frames.count && covered < fatal->stack.count; i++) {
        struct code_point call = fatal->stack.items[covered];

        covered += is_same_function(named->frames.items[i],
                                    symbols_describe(symbols, call.address, call.ns, true));
    }
    return covered;
}

struct named_stack name_fatal_stack(const struct session *session)
{
    const struct fatal *fatal = &analysis_profile(session->analysis)->fatal;
    struct stack stack = fatal->signal != 0 && !fatal->is_seen_from_outside
                             ? unwind_crash(session->recording, session->symbols)
                             : (struct stack){0};
    struct named_stack named = {.is_whole = stack.is_whole};

    for (size_t i = 0; i < stack.frames.count; i++)
        add_frame(&named, session->symbols, stack.frames.items[i], false);
    /* Where it could not be unwound, entry and exit events may still tell. */
    for (size_t i = add_fault_frames(&named, session->symbols, fatal);
         stack.frames.count <= 1 && i < fatal->stack.count; i++)
        add_frame(&named, session->symbols, fatal->stack.items[i], true);
    free(stack.frames.items);
    return named;
}

void named_stack_free(struct named_stack *stack)
{
    for (size_t i = 0; i < stack->frames.count; i++)
        free(stack->frames.items[i]);
    free(stack->frames.items);
}
