#include "host/run/unwatched.h"

#include "format/handover.h"
#include "format/monotonic.h"
#include "host/proc/processes.h"
#include "host/run/preload_check.h"
#include "host/util/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define NAMED_MAX 8u

/* A child is without an agent between its fork and its exec, and until its libraries are loaded. */
#define FORKING_NS 100000000u
#define LOADING_NS UINT64_C(2000000000)

struct suspect {
    pid_t pid;
    struct process_status status;
    uint64_t first_ns;
    uint64_t last_ns;
    /* It has been counted. */
    bool is_certain;
    char *sentence;
};

static char *describe(pid_t pid, const struct process_status *status, const char *before)
{
    char *name = text_from_bytes(status->name, sizeof status->name);
    char *path = format_text("/proc/%d/exe", pid);
    char *obstacle = status->is_bare_fork ? NULL : obstacle_in(path, "it");
    const char *reason =
        obstacle != NULL ? obstacle
        : status->is_bare_fork
            ? "it came of a bare clone or of an unwatched process, or its program had no room left"
            : "it did not get LD_PRELOAD and " KYMO_RUN_VARIABLE
              ", or its sandbox keeps it from sharing memory with kymo";
    char *sentence =
        before != NULL
            ? format_text("%s (pid %d) called exec, and what followed was not watched: %s, as %s",
                          before, pid, name, reason)
            : format_text("%s (pid %d) was not watched: %s", name, pid, reason);

    free(obstacle);
    free(path);
    free(name);
    return sentence;
}

static void count(struct unwatched *unwatched, struct suspect *suspect)
{
    if (suspect->is_certain)
        return;
    suspect->is_certain = true;
    unwatched->count++;
    for (size_t i = 0; i < unwatched->named.count; i++) {
        if (strcmp(unwatched->named.items[i].status.name, suspect->status.name) == 0)
            return;
    }
    if (unwatched->named.count == NAMED_MAX)
        return;
    *LIST_ADD(unwatched->named) = *suspect;
    suspect->sentence = NULL;
    unwatched->has_new_name = true;
}

static bool has_lasted(const struct suspect *suspect, uint64_t ns)
{
    return suspect->last_ns - suspect->first_ns >= ns;
}

static void drop(struct unwatched *unwatched, struct suspect *suspect, bool was_unwatched)
{
    if (was_unwatched)
        count(unwatched, suspect);
    free(suspect->sentence);
    *suspect = unwatched->suspects.items[--unwatched->suspects.count];
}

static struct suspect *find_suspect(const struct unwatched *unwatched, pid_t pid)
{
    for (size_t i = 0; i < unwatched->suspects.count; i++) {
        if (unwatched->suspects.items[i].pid == pid)
            return &unwatched->suspects.items[i];
    }
    return NULL;
}

void sight_unwatched(struct unwatched *unwatched, pid_t pid, const char *before)
{
    struct process_status status = process_status(pid);
    struct suspect *suspect = find_suspect(unwatched, pid);

    if (!status.is_alive)
        return;
    if (suspect != NULL && suspect->status.is_bare_fork != status.is_bare_fork) {
        drop(unwatched, suspect, false);
        suspect = NULL;
    }
    if (suspect == NULL) {
        suspect = LIST_ADD(unwatched->suspects);
        *suspect = (struct suspect){pid, status, monotonic_ns(),
                                    .sentence = describe(pid, &status, before)};
    }
    suspect->last_ns = monotonic_ns();
    /* A server may never end, and its recording is to say so now. */
    if (has_lasted(suspect, LOADING_NS))
        count(unwatched, suspect);
}

bool end_scan(struct unwatched *unwatched, uint64_t began_ns)
{
    for (size_t i = unwatched->suspects.count; i-- > 0;) {
        struct suspect *suspect = &unwatched->suspects.items[i];

        if (suspect->last_ns < began_ns)
            drop(unwatched, suspect,
                 !suspect->status.is_bare_fork || has_lasted(suspect, FORKING_NS));
    }

    bool has_new_name = unwatched->has_new_name;

    unwatched->has_new_name = false;
    return has_new_name;
}

void forget_unwatched(struct unwatched *unwatched, pid_t pid)
{
    struct suspect *suspect = find_suspect(unwatched, pid);

    if (suspect == NULL)
        return;

    /* Under another name, it was a program without the agent that has now run one with it. */
    bool was_another = strcmp(suspect->status.name, process_status(pid).name) != 0 &&
                       !suspect->status.is_bare_fork && has_lasted(suspect, LOADING_NS);

    for (size_t i = 0; suspect->is_certain && !was_another && i < unwatched->named.count; i++) {
        struct suspect *named = &unwatched->named.items[i];

        if (named->pid == pid) {
            free(named->sentence);
            *named = unwatched->named.items[--unwatched->named.count];
        }
    }
    unwatched->count -= suspect->is_certain && !was_another;
    drop(unwatched, suspect, false);
}

void name_unwatched(const struct unwatched *unwatched, struct note_list *notes)
{
    uint64_t others = unwatched->count - unwatched->named.count;

    for (size_t i = 0; i < unwatched->named.count; i++)
        note_remark(notes, "%s", unwatched->named.items[i].sentence);
    if (others != 0)
        note_remark(notes, "%" PRIu64 " more process%s not watched", others,
                    others == 1 ? " was" : "es were");
}

void unwatched_free(struct unwatched *unwatched)
{
    end_scan(unwatched, UINT64_MAX);
    for (size_t i = 0; i < unwatched->named.count; i++)
        free(unwatched->named.items[i].sentence);
    free(unwatched->suspects.items);
    free(unwatched->named.items);
}
