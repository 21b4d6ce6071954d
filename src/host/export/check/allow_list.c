#include "host/export/check/allow_list.h"

#include "host/export/words.h"
#include "host/input/source.h"
#include "host/input/text_lines.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t"

void allow_list_add(struct allow_list *list, const char *pattern)
{
    LIST_ADD(list->patterns)->text = copy_text(pattern);
}

/* A comment begins only at the start of a word, since the names of closures have a "#" in them. */
static char *pattern_in(char *line)
{
    char *start = line + strspn(line, BLANKS);
    char *end = start;

    for (char *word = start; *word != '\0' && *word != '#'; word = end + strspn(end, BLANKS))
        end = word + strcspn(word, BLANKS);
    *end = '\0';
    return start;
}

bool allow_list_read(struct allow_list *list, const char *path, struct diagnostics *diagnostics)
{
    struct text_lines lines;
    sigset_t mask;

    /* Reading a pipe leaves signals blocked, which the command of kymo run must not inherit. */
    pthread_sigmask(SIG_SETMASK, NULL, &mask);

    struct blob file = open_text_file(path, diagnostics);

    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    text_lines_open(&lines, file, diagnostics);
    while (text_lines_next(&lines)) {
        const char *pattern = pattern_in(lines.text.items);
        char *valid = text_from_bytes(pattern, SIZE_MAX);

        if (strcmp(valid, pattern) != 0)
            fail_with(diagnostics, "line %" PRIu64 " is not UTF-8; save the file as UTF-8",
                      lines.current.line);
        else if (pattern[0] != '\0')
            allow_list_add(list, pattern);
        free(valid);
    }
    text_lines_close(&lines);
    blob_close(&file);
    return diagnostics->error == NULL;
}

void allow_list_free(struct allow_list *list)
{
    for (size_t i = 0; i < list->patterns.count; i++)
        free(list->patterns.items[i].text);
    free(list->patterns.items);
    id_map_free(&list->answers);
}

/* A name is matched as it is printed, and one that is copied from a report needs no escapes. */
bool allows_name(struct allow_list *list, const char *name)
{
    char *printed = printable_text(name);
    bool is_allowed = false;

    for (size_t i = 0; i < list->patterns.count; i++) {
        struct allow_pattern *pattern = &list->patterns.items[i];

        if (strcmp(pattern->text, printed) == 0 || fnmatch(pattern->text, printed, 0) == 0)
            is_allowed = pattern->has_matched = true;
    }
    free(printed);
    return is_allowed;
}

/* Tries the name, and what is left of it after each of its namespaces. */
static bool allows_in_any_scope(struct allow_list *list, const char *name)
{
    bool is_allowed = allows_name(list, name);
    int depth = 0;

    for (const char *next = name; *next != '\0'; next++) {
        depth += (strchr("<(", *next) != NULL) - (depth != 0 && strchr(">)", *next) != NULL);
        if (depth == 0 && strncmp(next, "::", 2) == 0)
            is_allowed |= allows_name(list, next + 2);
    }
    return is_allowed;
}

static bool allows_frame(struct allow_list *list, const struct frame *frame)
{
    const struct frame function = {.function = frame->function};
    const struct frame place = {.file = frame->file, .line = frame->line};
    bool is_allowed = allows_name(list, frame_text(frame).text);

    is_allowed |= allows_name(list, brief_frame_text(frame).text);
    for (int is_brief = 0; is_brief <= 1 && frame->function != NULL; is_brief++) {
        struct frame_text name = is_brief ? brief_frame_text(&function) : frame_text(&function);

        is_allowed |= allows_in_any_scope(list, name.text);
        cut_parameters(name.text);
        is_allowed |= allows_in_any_scope(list, name.text);
    }
    if (frame->file != NULL) {
        is_allowed |= allows_name(list, basename(frame->file));
        is_allowed |= allows_name(list, frame_text(&place).text);
    }
    return is_allowed;
}

bool allows_stack(struct allow_list *list, const struct stack *stack)
{
    bool is_allowed = false;

    for (uint32_t i = 0; i < stack_depth(stack); i++) {
        const struct frame *frame = stack->frames[i];

        if (id_map_get(&list->answers, frame->hash) == NO_INDEX)
            id_map_put(&list->answers, frame->hash, allows_frame(list, frame));
        is_allowed |= id_map_get(&list->answers, frame->hash) != 0;
    }
    return is_allowed;
}

char *name_to_allow(const struct frame *frame)
{
    if (frame->function == NULL)
        return copy_text(frame_text(frame).text);

    struct frame_text name = brief_frame_text(&(struct frame){.function = frame->function});

    cut_parameters(name.text);
    return copy_text(name.text);
}

void print_allow_option(const char *name, FILE *out)
{
    char *printed = printable_text(name);

    fputs(" --allow '", out);
    for (const char *next = printed; *next != '\0'; next++) {
        if (*next == '\'')
            fputs("'\\''", out);
        else
            fprintf(out, strchr("*?[\\", *next) != NULL ? "\\%c" : "%c", *next);
    }
    fputc('\'', out);
    free(printed);
}
