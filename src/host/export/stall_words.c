/* Frames, causes and stalls in words. */
#include "host/export/words.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define FRAMES_IN_LINE 4u
#define NAME_BYTES_IN_LINE 60u

/* A cause is mixed if another has at least this share. */
#define MIXED_PERCENT 15u

/* Copies a name without its template arguments. */
static char *copy_without_templates(char *out, const char *name)
{
    unsigned depth = 0;

    for (const char *next = name; *next != '\0'; next++) {
        /* An operator's own brackets need not pair up, and Rust's -> is no bracket. */
        bool is_operator = depth == 0 && next - name >= 8 && memcmp(next - 8, "operator", 8) == 0;
        size_t size = is_operator ? strspn(next, "<>=-") : next[0] == '-' && next[1] == '>' ? 2 : 0;

        if (size != 0) {
            out = depth == 0 ? mempcpy(out, next, size) : out;
            next += size - 1;
        } else if (*next == '<' && (depth != 0 || (next != name && next[-1] != ':'))) {
            if (depth++ == 0)
                *out++ = '<';
        } else if (depth == 0 || (*next == '>' && --depth == 0)) {
            *out++ = *next;
        }
    }
    *out = '\0';
    return out;
}

/* Writes the module and offset, for a frame that has no function name. */
static char *write_address(char *out, const struct frame *frame)
{
    if (frame->module != NULL)
        out = stpcpy(stpcpy(out, basename(frame->module)), "+");
    return out + snprintf(out, 20, "0x%" PRIx64, frame->offset);
}

static void write_frame(char *out, const struct frame *frame, bool is_brief)
{
    if (frame->function != NULL)
        out = (is_brief && frame->language == LANGUAGE_NATIVE ? copy_without_templates
                                                              : stpcpy)(out, frame->function);
    else if (frame->file == NULL)
        out = write_address(out, frame);
    if (frame->file != NULL) {
        out = stpcpy(stpcpy(out, frame->function != NULL ? " at " : ""), basename(frame->file));
        if (frame->line != 0)
            snprintf(out, 12, ":%" PRIu32, frame->line);
    }
}

struct frame_text frame_text(const struct frame *frame)
{
    struct frame_text result;

    write_frame(result.text, frame, false);
    return result;
}

struct frame_text brief_frame_text(const struct frame *frame)
{
    struct frame_text result;

    write_frame(result.text, frame, true);
    return result;
}

const char *cause_word(enum cause cause)
{
    static const char *const words[CAUSES] = {"unknown", "computing", "blocked", "descheduled"};

    return words[cause];
}

char *cause_text(const struct stall *stall)
{
    return format_text("%s%s%s", cause_word(stall->cause),
                       stall->call.text[0] != '\0' ? " in " : "", stall->call.text);
}

const char *wait_word(enum wait_kind kind)
{
    static const char *const words[WAIT_KINDS] = {NULL,  "file",   "socket",  "pipe", "lock",
                                                  "gil", "thread", "process", "timer"};

    return words[kind];
}

char *wait_text(const struct wait *wait)
{
    if (wait->name == NULL)
        return NULL;
    if (wait->kind == WAIT_GIL)
        return format_text("the GIL, held by %s", wait->name);
    return strncmp(wait->name, "pipe:", 5) == 0 || strncmp(wait->name, "socket:", 7) == 0
               ? copy_text(wait->name)
               : format_text("the %s %s", wait_word(wait->kind), wait->name);
}

static uint64_t percent_of(uint64_t ns, const struct stall *stall)
{
    return (share_of(200, ns, explained_ns(stall)) + 1) / 2;
}

char *split_text(const struct stall *stall)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    unsigned count = 0;

    for (enum cause cause = CAUSE_COMPUTING; cause < CAUSES; cause++) {
        uint64_t percent = percent_of(stall->cause_ns[cause], stall);

        if (percent >= MIXED_PERCENT)
            fprintf(out, "%s%" PRIu64 "%% %s", count++ != 0 ? ", " : "", percent,
                    cause_word(cause));
    }

    char *text = text_buffer_close(&buffer);

    if (count > 1)
        return text;
    free(text);
    return NULL;
}

/* The most informative frames come first. */
enum frame_rank {
    RANK_NAMED,
    RANK_OF_PROGRAM,
    RANK_ANY
};

static enum frame_rank rank_of(const struct stack *stack, const struct frame *frame)
{
    if (stack->unfolded == NULL && !is_own_frame(frame))
        return RANK_ANY;
    return frame->function != NULL || frame->file != NULL ? RANK_NAMED : RANK_OF_PROGRAM;
}

/* The parameters are in the last pair of brackets, after which only qualifiers may come. */
void cut_parameters(char *name)
{
    char *next = strrchr(name, ')');

    if (next == NULL || strchr(next, ':') != NULL)
        return;
    for (int depth = 0; next != name; next--) {
        depth += (*next == ')') - (*next == '(');
        if (depth == 0) {
            /* The brackets of operator() are its name. */
            if (next - name < 8 || memcmp(next - 8, "operator", 8) != 0)
                *next = '\0';
            return;
        }
    }
}

/* The function, and for the first frame also its line. A long name loses its outer namespaces. */
static void print_frame(const struct frame *frame, bool is_first, FILE *out)
{
    struct frame bare = *frame;

    bare.file = frame->function != NULL ? NULL : frame->file;

    struct frame_text brief = brief_frame_text(&bare);
    const char *name = brief.text;

    if (frame->language == LANGUAGE_NATIVE)
        cut_parameters(brief.text);
    while (strlen(name) > NAME_BYTES_IN_LINE && strstr(name, "::") != NULL)
        name = strstr(name, "::") + 2;
    fprintf(out, "%.*s", (int)text_prefix_size(name, NAME_BYTES_IN_LINE), name);
    if (is_first && frame->function != NULL && frame->line != 0)
        fprintf(out, " (%s:%" PRIu32 ")", basename(frame->file), frame->line);
}

static void print_branches(const struct stall *stall, FILE *out)
{
    struct branch branches[BRANCHES_MAX];
    size_t count = find_branches(stall, branches);
    const char *joint = ", with";

    for (size_t i = 0; i < count; i++) {
        if (branches[i].entry != NULL) {
            fprintf(out, "%s %" PRIu64 "%% in ", joint, percent_of(branches[i].weight_ns, stall));
            print_frame(branches[i].entry, false, out);
            joint = " and";
        }
        stack_release(branches[i].stack);
    }
}

/* Prints `lead`, and then up to `most` of the trunk's frames. */
static void print_main_frames(const struct stack *stack, const char *lead, size_t most, FILE *out)
{
    const struct frame *shown[FRAMES_IN_LINE];
    size_t count = 0;

    for (enum frame_rank rank = RANK_NAMED; rank <= RANK_ANY && count == 0; rank++) {
        for (uint32_t depth = trunk_depth(stack); depth > 0 && count < most; depth--) {
            const struct frame *frame = outer_frame(stack, depth - 1);
            bool is_repeat = false;

            for (size_t i = 0; i < count; i++)
                is_repeat |= shown[i]->function_id == frame->function_id;
            /* The program's innermost frame is shown even if it has no name. */
            if (!is_repeat && (rank_of(stack, frame) <= rank ||
                               (rank_of(stack, frame) == RANK_OF_PROGRAM && count == 0)))
                shown[count++] = frame;
        }
    }
    if (count != 0)
        fprintf(out, "%s %sat ", lead, stack_has(stack, STACK_IS_UNCERTAIN) ? "probably " : "");
    for (size_t i = 0; i < count; i++) {
        fputs(i != 0 ? " < " : "", out);
        print_frame(shown[i], i == 0, out);
    }
}

char *stall_summary(const struct stall *stall)
{
    struct text_buffer buffer;
    FILE *out = text_buffer_open(&buffer);
    char *cause = cause_text(stall);
    char *wait = wait_text(&stall->waiting_for);

    fputs(cause, out);
    print_main_frames(stall->stack, ",", FRAMES_IN_LINE, out);
    print_branches(stall, out);
    if (wait != NULL)
        fprintf(out, "; waiting for %s", wait);
    print_main_frames(stall->waiting_for.stack, "", 1, out);
    if (stall->test != NULL)
        fprintf(out, "; during %s", stall->test);
    free(wait);
    free(cause);
    return text_buffer_close(&buffer);
}
