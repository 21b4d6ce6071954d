#include "cli/command.h"
#include "host/export/check/check.h"
#include "host/export/report/report.h"

#include <stdlib.h>

static bool check(struct options *options)
{
    return options->source_count == 2 ||
           usage_error("diff needs two recordings, as in: kymo diff old.kymo new.kymo");
}

static enum exit_status judge(const struct fleet *new, const change_list *changes,
                              struct allow_list allowed)
{
    size_t count = 0;

    if (!new->recordings.items[0].has_loop) {
        print_line(stderr,
                   "kymo: the check failed: no loop was watched, so no stall could be found");
        return STATUS_NOTHING_USABLE;
    }
    for (size_t i = 0; i < changes->count && changes->items[i].kind <= CHANGE_WORSE; i++) {
        const struct merged_group *group = described_side(&changes->items[i]);

        count += !allows_name(&allowed, group->task) &&
                 !allows_stack(&allowed, whole_stack(group->example->stack)) &&
                 (group->example->test == NULL || !allows_name(&allowed, group->example->test));
    }
    id_map_free(&allowed.answers);
    if (count != 0)
        print_line(stderr, "kymo: the check failed: %zu group%s of stalls %s new or worse", count,
                   plural(count), count == 1 ? "is" : "are");
    return count != 0 ? STATUS_STALLED : STATUS_FINE;
}

static enum exit_status run(struct session *session, const struct options *options)
{
    struct fleet fleets[2] = {0};
    enum exit_status status = STATUS_FINE;

    session->name = "diff";
    for (size_t side = 0; side < 2 && session->diagnostics->error == NULL; side++) {
        read_into_fleet(&fleets[side], options, side, NULL, session->diagnostics);
        fleet_sort(&fleets[side]);
        if (fleets[side].recordings.items[0].error != NULL) {
            session->name = options->sources[side];
            fail_with(session->diagnostics, "%s", fleets[side].recordings.items[0].error);
        }
    }
    if (session->diagnostics->error == NULL) {
        change_list changes = compare_fleets(fleets);

        if (options->json)
            write_changes_json(fleets, &changes, session->diagnostics, stdout);
        else
            write_changes_text(fleets, &changes, stdout);
        fflush(stdout);
        if (options->fail_on_stall)
            status = judge(&fleets[1], &changes, options->allowed);
        free(changes.items);
    }
    fleet_free(&fleets[0]);
    fleet_free(&fleets[1]);
    return status;
}

const struct command diff_command = {
    .name = "diff",
    .summary = "Say which groups of stalls are new, gone, worse or better in a second recording",
    .synopsis = "OLD NEW [OPTION]...",
    .examples = "  # The groups of stalls that are new, gone, worse or better\n"
                "  kymo diff server.kymo next.kymo\n"
                "  # Fail if a release has a new or worse group of stalls\n"
                "  kymo diff server.kymo next.kymo --fail-on-stall\n",
    .takes = TAKES(JSON) | TAKES(STALL) | TAKES_CHECK | TAKES(ELF),
    .source_use = SOURCE_MANY,
    .check = check,
    .run = run,
};
