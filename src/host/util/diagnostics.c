#include "host/util/diagnostics.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define WARNINGS_OF_A_KIND 8u

static bool is_repeat(const struct diagnostics *diagnostics, const char *text)
{
    for (size_t i = 0; diagnostics->drops_repeats && i < diagnostics->warnings.count; i++) {
        if (strcmp(diagnostics->warnings.items[i].text, text) == 0)
            return true;
    }
    return false;
}

/* The warning in which further ones of this kind are counted, or NULL while there are few. */
static struct warning *last_of_kind(const struct diagnostics *diagnostics, const char *format)
{
    unsigned alike = 0;

    for (size_t i = 0; i < diagnostics->warnings.count; i++) {
        if (diagnostics->warnings.items[i].format == format && ++alike == WARNINGS_OF_A_KIND)
            return &diagnostics->warnings.items[i];
    }
    return NULL;
}

PRINTF_LIKE(2, 0)
static void add_warning(struct diagnostics *diagnostics, const char *format, va_list arguments)
{
    struct warning *last = last_of_kind(diagnostics, format);
    char *text = format_text_list(format, arguments);
    bool is_new = !is_repeat(diagnostics, text);

    if (is_new && last == NULL) {
        *LIST_ADD(diagnostics->warnings) = (struct warning){text, format, 0};
        return;
    }
    if (is_new)
        last->more++;
    free(text);
}

void warn_user(struct diagnostics *diagnostics, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    add_warning(diagnostics, format, arguments);
    va_end(arguments);
}

void warn_damage(struct diagnostics *diagnostics, const char *format, ...)
{
    va_list arguments;

    diagnostics->damaged = true;
    va_start(arguments, format);
    add_warning(diagnostics, format, arguments);
    va_end(arguments);
}

bool fail_with(struct diagnostics *diagnostics, const char *format, ...)
{
    va_list arguments;

    if (diagnostics->error != NULL)
        return false;
    va_start(arguments, format);
    diagnostics->error = format_text_list(format, arguments);
    va_end(arguments);
    return false;
}

bool fail_with_errno(struct diagnostics *diagnostics, const char *what)
{
    diagnostics->is_out_of_space |= errno == ENOMEM || errno == ENOSPC || errno == EFBIG;
    return fail_with(diagnostics, "%s: %s", what, strerror(errno));
}

char *warning_text(const struct warning *warning)
{
    if (warning->more == 0)
        return format_text("%s", warning->text);
    return format_text("%s (and %" PRIu64 " more like this)", warning->text, warning->more);
}

void diagnostics_take(struct diagnostics *diagnostics, struct diagnostics *other)
{
    for (size_t i = 0; i < other->warnings.count; i++) {
        if (is_repeat(diagnostics, other->warnings.items[i].text))
            free(other->warnings.items[i].text);
        else
            *LIST_ADD(diagnostics->warnings) = other->warnings.items[i];
    }
    other->warnings.count = 0;
    diagnostics->damaged |= other->damaged;
    diagnostics->is_out_of_space |= other->is_out_of_space;
    if (other->error != NULL)
        fail_with(diagnostics, "%s", other->error);
}

void diagnostics_free(struct diagnostics *diagnostics)
{
    for (size_t i = 0; i < diagnostics->warnings.count; i++)
        free(diagnostics->warnings.items[i].text);
    free(diagnostics->warnings.items);
    free(diagnostics->error);
    *diagnostics = (struct diagnostics){0};
}
