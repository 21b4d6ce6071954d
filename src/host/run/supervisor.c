#include "host/run/supervisor.h"

#include "format/monotonic.h"
#include "host/base/files.h"
#include "host/export/table.h"
#include "host/run/agent_files.h"
#include "host/run/family.h"
#include "host/run/obstacles.h"

#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>

#define LONGEST_WAIT_NS 100000000u
#define LAZY_MEMORY_BYTES (1 << 20)

/* A storm of forks must not keep the stalls from being looked at. */
#define ARRIVALS_AT_ONCE 256u

enum {
    WAIT_FOR_SIGNALS,
    WAIT_FOR_INBOX,
    FIRST_WAIT_FOR_DEATH
};

struct supervisor {
    struct inbox inbox;
    struct family family;
    struct launch *launch;
    LIST(struct pollfd) waits;
    LIST(pid_t) dead;
};

static bool is_family(void *family, pid_t pid)
{
    return is_in_family(family, pid);
}

/* False if there are more. */
static bool admit_arrivals(struct supervisor *supervisor)
{
    struct arrival arrival;

    for (unsigned count = 0; count < ARRIVALS_AT_ONCE; count++) {
        if (!inbox_take(&supervisor->inbox, &arrival))
            return true;
        family_admit(&supervisor->family, &arrival);
    }
    return false;
}

static void wait_for_news(struct supervisor *supervisor, uint64_t until_ns)
{
    const struct family *family = &supervisor->family;
    uint64_t wait_ns = kymo_ticks_between(monotonic_ns(), until_ns);

    supervisor->waits.count = supervisor->dead.count = 0;
    *LIST_ADD(supervisor->waits) = (struct pollfd){supervisor->launch->signals, POLLIN, 0};
    *LIST_ADD(supervisor->waits) = (struct pollfd){supervisor->inbox.events, POLLIN, 0};
    for (size_t i = 0; i < family->images.count; i++)
        *LIST_ADD(supervisor->waits) =
            (struct pollfd){family->images.items[i]->arrival.process, POLLIN, 0};
    ppoll(supervisor->waits.items, supervisor->waits.count,
          &(struct timespec){0, (long)(wait_ns < LONGEST_WAIT_NS ? wait_ns : LONGEST_WAIT_NS)},
          NULL);
    for (size_t i = 0; i < family->images.count; i++) {
        const struct image *image = family->images.items[i];
        const struct pollfd *death = &supervisor->waits.items[FIRST_WAIT_FOR_DEATH + i];

        if (!image->is_launched && (death->fd >= 0 ? death->revents != 0 : seems_gone(image)))
            *LIST_ADD(supervisor->dead) = image->arrival.pid;
    }
}

static void watch_until_end(struct supervisor *supervisor)
{
    for (uint64_t next_ns = 0; !supervisor->launch->has_ended;) {
        wait_for_news(supervisor, next_ns);
        tend_command(supervisor->launch, is_family, &supervisor->family);

        /* Before any burial, since what a process handed in last may still be on its way. */
        bool has_all = admit_arrivals(supervisor);

        for (size_t i = 0; has_all && i < supervisor->dead.count; i++)
            family_bury(&supervisor->family, supervisor->dead.items[i], STATUS_UNKNOWN);
        next_ns = supervisor->launch->has_ended ? 0 : family_look(&supervisor->family);
        next_ns = has_all ? next_ns : 0;
    }
    /* As many as the socket can have had waiting. */
    for (unsigned rounds = 0; rounds < SOMAXCONN / ARRIVALS_AT_ONCE && !admit_arrivals(supervisor);)
        rounds++;
}

static bool launch_with_agent(struct supervisor *supervisor, const struct run_plan *plan,
                              const char *preloads, struct diagnostics *diagnostics)
{
    char *settings[] = {format_text(KYMO_RUN_VARIABLE "=%s:%s%s", supervisor->inbox.name,
                                    supervisor->inbox.token,
                                    plan->keeps_all_events ? KYMO_RUN_LARGE_RINGS : ""),
                        preloads != NULL ? format_text("LD_PRELOAD=%s", preloads) : NULL, NULL};
    bool is_running = launch_command(supervisor->launch, plan->arguments, settings, diagnostics);

    free(settings[0]);
    free(settings[1]);
    return is_running;
}

static void watch_command(struct supervisor *supervisor, const struct run_plan *plan,
                          const char *obstacle, struct run_outcome *outcome,
                          struct diagnostics *diagnostics)
{
    struct family *family = &supervisor->family;

    keep_to_ourselves();
    /* A copy of a region is mostly never touched, and glibc would soon clear each by hand. */
    mallopt(M_MMAP_THRESHOLD, LAZY_MEMORY_BYTES);
    *family = (struct family){
        .settings = {plan->watching.stall_ns, plan->keeps_all_events, sampler_open(&plan->watching),
                     plan->listener, plan->context, diagnostics},
        .launched = outcome->launch.pid,
    };
    watch_until_end(supervisor);
    outcome->had_agent = family->has_agent;
    if (obstacle == NULL && !family->has_agent)
        obstacle = "the agent did not start in the command: it ended too soon, the loader ignored "
                   "LD_PRELOAD, or a limit kept it from sharing memory";
    outcome->recording =
        family_finish(family, outcome->launch.status, family->has_agent ? NULL : obstacle);
    outcome->has_failed = diagnostics->error != NULL || diagnostics->damaged;
    if (outcome->recording.descriptor < 0)
        give_up(diagnostics, "nothing was recorded: %s",
                obstacle != NULL ? obstacle : "it ended as the agent was starting");
    sampler_close(family->settings.sampler);
}

struct run_outcome supervise(const struct run_plan *plan, struct diagnostics *diagnostics)
{
    struct run_outcome outcome = {.recording.descriptor = -1};
    struct supervisor supervisor = {.launch = &outcome.launch};
    bool is_foreign;
    char *obstacle = find_obstacle(plan->arguments[0], &is_foreign);
    char *preloads = make_preload_list(plan->classes, diagnostics);

    outcome.was_launched = inbox_open(&supervisor.inbox, diagnostics) && preloads != NULL;
    /* Now, since a server may never end. */
    if (outcome.was_launched && obstacle != NULL)
        print_line(stderr, "kymo: %s; it runs unwatched", obstacle);
    if (outcome.was_launched &&
        launch_with_agent(&supervisor, plan, is_foreign ? NULL : preloads, diagnostics))
        watch_command(&supervisor, plan, obstacle, &outcome, diagnostics);
    inbox_close(&supervisor.inbox);
    free(supervisor.waits.items);
    free(supervisor.dead.items);
    free(preloads);
    free(obstacle);
    return outcome;
}
