#include "host/export/stall_words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FRAMES_IN_LINE 4u
#define NAME_BYTES_IN_LINE 60u

const char *cause_word(enum stall_cause cause)
{
    static const char *const words[STALL_CAUSES] = {"unknown", "computing", "blocked",
                                                    "descheduled"};

    return words[cause];
}

char *cause_text(const struct explanation *why)
{
    return format_text("%s%s%s", cause_word(why->cause), why->call[0] != '\0' ? " in " : "",
                       why->call);
}

/* From the most telling frames to the least. */
enum frame_rank {
    RANK_NAMED,
    RANK_OF_PROGRAM,
    RANK_ANY
};

static enum frame_rank rank_of(const struct stall_frame *frame)
{
    if (frame->is_runtime || strcmp(frame->text, "_start") == 0)
        return RANK_ANY;
    return strstr(frame->text, "+0x") != NULL ? RANK_OF_PROGRAM : RANK_NAMED;
}

/* The function without its parameters, and for the first frame also its line. */
static char *append_frame(char *text, const char *frame, bool is_first, const char *at)
{
    const char *line = strstr(frame, " at ");
    const char *parameters = strchr(frame + (frame[0] != '\0'), '(');
    size_t size = text_prefix_size(frame, NAME_BYTES_IN_LINE);

    if (line != NULL && (size_t)(line - frame) < size)
        size = (size_t)(line - frame);
    if (parameters != NULL && (size_t)(parameters - frame) < size && parameters[-1] != ':')
        size = (size_t)(parameters - frame);

    char *longer = is_first && line != NULL
                       ? format_text("%s%s%.*s (%s)", text, at, (int)size, frame, line + 4)
                       : format_text("%s%s%.*s", text, is_first ? at : " < ", (int)size, frame);

    free(text);
    return longer;
}

char *explanation_text(const struct explanation *why)
{
    const struct stall_stack *stack = &why->stack;
    char *text = cause_text(why);
    const char *at = stack->is_uncertain ? ", probably at " : ", at ";
    size_t shown = 0;

    for (enum frame_rank rank = RANK_NAMED; rank <= RANK_ANY && shown == 0; rank++) {
        for (size_t i = stack->passing_frames; i < stack->frames.count && shown < FRAMES_IN_LINE;
             i++) {
            enum frame_rank own = rank_of(&stack->frames.items[i]);

            /* The program's innermost frame is shown even if it has no name. */
            if (own <= rank || (own == RANK_OF_PROGRAM && shown == 0))
                text = append_frame(text, stack->frames.items[i].text, shown++ == 0, at);
        }
    }
    return text;
}

char *stall_line(const struct seen_stall *stall)
{
    char *why = stall->why->cause != CAUSE_UNKNOWN ? explanation_text(stall->why) : NULL;
    char *raw = format_text("%s[%" PRIu64 "] %s for %s in %s: %s", stall->process, stall->pid,
                            stall->is_open ? "has been stalled" : "stalled",
                            duration_text(stall->duration_ns).text, stall->task,
                            why != NULL ? why : "not sampled");
    char *line = printable_text(raw);

    free(raw);
    free(why);
    return line;
}
