#include "cli/command.h"

#include "cli/options.h"
#include "host/decode/event_names.h"
#include "host/export/check/check.h"
#include "host/symbols/elf_file.h"
#include "host/util/files.h"
#include "host/util/table.h"

#include <errno.h>
#include <stdlib.h>

bool usage_error(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);

    char *text = format_text_list(format, arguments);

    va_end(arguments);
    print_line(stderr, "kymo: %s; see kymo --help", text);
    free(text);
    return false;
}

struct firmware_layout find_firmware_layout(const struct options *options)
{
    struct firmware_layout layout = {0};

    for (size_t i = 0; i < options->elf_files.count && layout.region_size == 0; i++) {
        const char *reason;
        struct elf_file *file = elf_file_open(options->elf_files.items[i], &reason);

        if (file != NULL) {
            struct elf_symbol region = elf_file_symbol(file, "kymo_region");

            layout.region_address = region.address;
            layout.region_size = region.size;
            elf_file_code_range(file, &layout.code_start, &layout.code_end);
            elf_file_close(file);
        }
    }
    return layout;
}

static bool read_source(struct session *session, const struct options *options)
{
    struct source_choice choice = options->source_choice;
    struct source source;

    choice.layout = find_firmware_layout(options);
    if (source_open(&source, options->source, &choice, session->diagnostics))
        return open_processes(session, &source, options->stall_ns);
    source_close(&source);
    return false;
}

/* These are read before the source, so that a mistake in them does not cost a capture. */
static bool read_helper_files(struct session *session, const struct options *options,
                              struct event_names *names)
{
    if (options->config != NULL &&
        !read_event_names(names, options->config, session->diagnostics)) {
        session->name = options->config;
        return false;
    }
    for (size_t i = 0; i < options->elf_files.count; i++) {
        if (!check_elf_file(options->elf_files.items[i], session->diagnostics))
            return false;
    }
    return true;
}

bool open_session(struct session *session, const struct options *options)
{
    struct event_names names = {0};
    bool is_open = read_helper_files(session, options, &names) && read_source(session, options);

    for (struct session *process = session; is_open && process != NULL; process = process->next)
        apply_event_names(&names, process->recording);
    for (size_t i = 0; is_open && i < options->elf_files.count; i++)
        is_open = symbols_add_file(session->symbols, options->elf_files.items[i]);
    event_names_free(&names);
    return is_open && filter_by_bounds(session, options->since, options->until);
}

enum exit_status finish_printing(void)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return STATUS_FINE;
    print_line(stderr, "kymo: cannot write to standard output: %s", strerror(errno));
    return STATUS_NOTHING_USABLE;
}

static enum exit_status conclude(const struct session *session, enum exit_status status)
{
    struct diagnostics *diagnostics = session->diagnostics;

    if (fflush(stdout) != 0 || ferror(stdout))
        fail_with(diagnostics, "cannot write to standard output: %s", strerror(errno));
    for (size_t i = 0; i < diagnostics->warnings.count; i++) {
        char *text = warning_text(&diagnostics->warnings.items[i]);

        print_line(stderr, "kymo: %s: warning: %s", session->name, text);
        free(text);
    }
    if (diagnostics->error == NULL)
        return diagnostics->damaged ? STATUS_DAMAGED : status;
    print_line(stderr, "kymo: %s: %s", session->name, diagnostics->error);
    return status == STATUS_USAGE ? STATUS_USAGE : STATUS_NOTHING_USABLE;
}

/* This comes after the warnings, so that a job's log ends with the summary. */
static enum exit_status apply_check(const struct session *session, struct allow_list *allowed,
                                    enum exit_status status)
{
    struct check check = check_stalls(session->profile != NULL ? session : NULL, allowed);

    print_check(&check, allowed, stderr);
    if (status == STATUS_FINE)
        status = !check.has_loop              ? STATUS_NOTHING_USABLE
                 : has_failing_stalls(&check) ? STATUS_STALLED
                                              : STATUS_FINE;
    check_free(&check);
    return status;
}

void read_into_fleet(struct fleet *fleet, const struct options *options, size_t index,
                     enum exit_status *status, struct diagnostics *diagnostics)
{
    struct diagnostics own = {0};
    struct options one = *options;
    struct session session = {.name = options->sources[index], .diagnostics = &own};

    one.source = session.name;

    bool is_read = open_session(&session, &one) && analyse_processes(&session) && own.error == NULL;

    fleet_add(fleet, one.source, is_read ? session.profile : NULL, own.error, own.damaged);
    for (size_t i = 0; i < own.warnings.count; i++)
        warn_user(diagnostics, "%s: %s", one.source, own.warnings.items[i].text);
    diagnostics->damaged |= own.damaged || !is_read;
    if (is_read && status != NULL) {
        struct check check = check_stalls(&session, &one.allowed);

        if (!check.has_loop || has_failing_stalls(&check)) {
            print_line(stderr, "kymo: in %s:", one.source);
            /* A pattern may be for another recording, so none is called unused. */
            print_check(&check, &(struct allow_list){0}, stderr);
            *status = check.has_loop && *status != STATUS_NOTHING_USABLE ? STATUS_STALLED
                                                                         : STATUS_NOTHING_USABLE;
        }
        check_free(&check);
        id_map_free(&one.allowed.answers);
    }
    close_processes(&session);
    diagnostics_free(&own);
}

int run_command(const struct command *command, int count, char **arguments)
{
    struct diagnostics diagnostics = {0};
    struct session session = {.diagnostics = &diagnostics};
    struct options options;
    enum exit_status status;

    bool is_parsed = parse_options(command, count, arguments, &options, &status);

    if (is_parsed) {
        if (command->source_use != SOURCE_IS_COMMAND)
            configure_own_process();
        session.name = options.source == NULL             ? command->name
                       : strcmp(options.source, "-") == 0 ? "standard input"
                                                          : options.source;
        status = conclude(&session, command->run(&session, &options));
        if (options.fail_on_stall && diagnostics.error == NULL &&
            (command->source_use != SOURCE_MANY || options.source_count == 1))
            status = apply_check(&session, &options.allowed, status);
        close_processes(&session);
        diagnostics_free(&diagnostics);
    } else if (status == STATUS_FINE) {
        status = finish_printing();
    }

    int result =
        is_parsed && command->finish != NULL ? command->finish(status, &options) : (int)status;

    options_free(&options);
    return result;
}
