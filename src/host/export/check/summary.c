/* The last lines of a command that was given --fail-on-stall. */
#include "host/export/check/check.h"

#include "host/export/words.h"
#include "host/util/table.h"

#include <stdlib.h>
#include <string.h>

#define GROUPS_SHOWN 8u
#define STACKS_SHOWN 3u
#define FRAMES_SHOWN 4u

static void print_own_frames(const struct stack *stack, bool is_first, FILE *out)
{
    const struct frame *last = NULL;
    size_t shown = 0;

    for (uint32_t i = stack->varying; i < stack->count && shown < FRAMES_SHOWN; i++) {
        const struct frame *frame = stack->frames[i];

        if ((stack->unfolded == NULL && !is_own_frame(frame)) ||
            (last != NULL && is_same_place(last, frame)))
            continue;
        print_line(out, "%7s %s", shown++ == 0 && !is_first ? "and" : "",
                   brief_frame_text(frame).text);
        last = frame;
    }
}

static void print_group(const struct failing_group *group, FILE *out)
{
    print_line(out, "  %s stall%s in %s, %s%s: %s", count_text(group->count).text,
               plural(group->count), group->task, group->count > 1 ? "the longest " : "",
               duration_text(group->longest_ns).text, group->cause);
    if (group->test != NULL)
        print_line(out, "    During %s", group->test);
    for (size_t i = 0; i < group->stacks.count && i < STACKS_SHOWN; i++)
        print_own_frames(group->stacks.items[i], i == 0, out);
    print_line(out, "    To allow %s:%s",
               group->needs_task  ? "every stall of the task"
               : group->count > 1 ? "them"
                                  : "it",
               group->options);
}

static void print_other_groups(const struct check *check, FILE *out)
{
    struct text_buffer buffer;
    FILE *options = text_buffer_open(&buffer);
    size_t count = check->groups.count - GROUPS_SHOWN;

    for (size_t i = GROUPS_SHOWN; i < check->groups.count; i++)
        fputs(check->groups.items[i].options, options);

    char *text = text_buffer_close(&buffer);

    print_line(out, "  %s more group%s of stalls", count_text(count).text, plural(count));
    print_line(out, "    To allow them:%s", text);
    free(text);
}

static void print_unknown(const struct check *check, FILE *out)
{
    if (check->unknown != 0)
        print_line(out, "  %s stall%s that the recording counts, but had no room to describe",
                   count_text(check->unknown).text, plural(check->unknown));
    else
        print_line(out, "  There may have been stalls that the recording had no room for");
    if (check->unknown_options != NULL)
        print_line(out, "    To allow every task that may have had them:%s",
                   check->unknown_options);
}

static void print_excused(const struct check *check, FILE *out)
{
    if (check->allowed != 0)
        print_line(out, "  %s %s allowed.", count_text(check->allowed).text,
                   check->allowed == 1 ? "stall was" : "stalls were");
    if (check->descheduled != 0)
        print_line(out, "  %s %s the machine's: over the threshold only with time descheduled.",
                   count_text(check->descheduled).text,
                   check->descheduled == 1 ? "stall was" : "stalls were");
}

void print_check(const struct check *check, const struct allow_list *allowed, FILE *out)
{
    uint64_t count = check->unknown;

    if (!check->has_loop) {
        print_line(out, "kymo: the check failed: no loop was watched, so no stall could be found");
        return;
    }
    for (size_t i = 0; i < allowed->patterns.count; i++) {
        if (!allowed->patterns.items[i].has_matched)
            print_line(out, "kymo: no stall matched the pattern \"%s\"",
                       allowed->patterns.items[i].text);
    }
    for (size_t i = 0; i < check->groups.count; i++)
        count += check->groups.items[i].count;
    if (count != 0)
        print_line(out, "kymo: the check failed: %s stall%s over %s", count_text(count).text,
                   plural(count), duration_text(check->threshold_ns).text);
    else if (has_failing_stalls(check))
        print_line(out, "kymo: the check failed");
    else if (check->allowed + check->descheduled != 0)
        print_line(out, "kymo: the check passed");
    for (size_t i = 0; i < check->groups.count && i < GROUPS_SHOWN; i++)
        print_group(&check->groups.items[i], out);
    if (check->groups.count > GROUPS_SHOWN)
        print_other_groups(check, out);
    if (check->unknown != 0 || check->may_lack_stalls)
        print_unknown(check, out);
    print_excused(check, out);
}
