#include "host/run/supervisor.h"

#include "format/monotonic.h"
#include "host/proc/processes.h"
#include "host/region/region_files.h"
#include "host/run/archive.h"
#include "host/run/launch.h"
#include "host/run/preload.h"
#include "host/run/process_tree.h"
#include "host/util/files.h"
#include "host/util/table.h"

#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define LAZY_MEMORY_BYTES (1 << 20)
#define SOON_NS 1000000u

/* A flood of new programs must not delay the sampling of stalls. */
#define ADMITTED_AT_ONCE 256u

enum {
    WAIT_FOR_END,
    WAIT_FOR_REGISTRY,
    WAIT_FOR_DEATHS,
    WAITS
};

struct supervisor {
    const struct run_plan *plan;
    struct run_outcome *outcome;
    struct registry registry;
    struct pools pools;
    struct process_tree tree;
    struct scan scan;
    /* NULL without -o. */
    struct checkpoints *checkpoints;
    /* NULL where the command is not this process's child. */
    struct forwarder *forwarder;
    struct pollfd waits[WAITS];
};

/* Admits a parent's pool before its children's. Returns false if more registrations are pending. */
static bool admit_registrations(struct supervisor *supervisor, bool may_have_pending)
{
    uint32_t spares = find_taken_spares(&supervisor->pools, may_have_pending);
    unsigned count = 0;
    struct registration registration;

    while ((may_have_pending || spares != 0) && count < ADMITTED_AT_ONCE &&
           registry_take(&supervisor->registry, &registration)) {
        count++;
        if (registration.kind == KYMO_AGENT_POOL) {
            adopt_pool(&supervisor->pools, &registration);
            continue;
        }
        /* The slot of the program that ran before an exec may not have been found yet. */
        tree_admit_slots(&supervisor->tree);
        tree_admit(&supervisor->tree, &registration);
    }
    if (count < ADMITTED_AT_ONCE)
        adopt_spares(&supervisor->pools, spares);
    tree_admit_slots(&supervisor->tree);
    return count < ADMITTED_AT_ONCE;
}

/* The kernel kills a container when its pid 1 exits, so that process waits for kymo to finish. */
static bool accept_exit_handshake(const struct supervisor *supervisor)
{
    const struct instance *instance =
        supervisor->tree.launched == 1 ? find_instance(&supervisor->tree, 1, true) : NULL;

    /* Partner of this and let_command_end: kymo_let_watcher_finish. */
    if (instance == NULL || kymo_load(&instance->pool->header->farewell) == KYMO_END_NOT_YET)
        return false;

    struct kymo_pool *header = mmap(NULL, sizeof *header, PROT_READ | PROT_WRITE, MAP_SHARED,
                                    instance->pool->descriptor, 0);

    kymo_store(&instance->pool->header->farewell, KYMO_END_SEEN);
    supervisor->outcome->exit_handshake = header != MAP_FAILED ? &header->farewell : NULL;
    return true;
}

void let_command_end(const struct run_outcome *outcome)
{
    if (outcome->exit_handshake != NULL)
        kymo_store(outcome->exit_handshake, KYMO_END_SAVED);
}

static bool has_command_ended(const struct supervisor *supervisor)
{
    const struct pollfd *end = &supervisor->waits[WAIT_FOR_END];

    if (accept_exit_handshake(supervisor) || end->revents != 0)
        return true;
    return end->fd < 0 && is_process_gone(supervisor->tree.launched);
}

/* Does one round of the main loop. Returns the time at which the next is due. */
static uint64_t take_round(struct supervisor *supervisor)
{
    struct process_tree *tree = &supervisor->tree;
    bool has_deaths = supervisor->waits[WAIT_FOR_DEATHS].revents != 0;
    bool scans = is_scan_due(&supervisor->scan, tree);

    if (has_deaths)
        tree_find_deaths(tree);
    if (scans)
        scan_processes(&supervisor->scan, tree);

    /* Admit before reaping, since a process may have registered just before it ended. */
    bool has_all = admit_registrations(
        supervisor, has_deaths || scans || supervisor->waits[WAIT_FOR_REGISTRY].revents != 0);

    if (has_all && scans)
        tree->has_changed |= end_scan(&tree->unwatched, supervisor->scan.began_ns);
    if (has_all)
        tree_reap(tree);

    uint64_t look_ns = tree_poll(tree);
    uint64_t now_ns = monotonic_ns();
    /* Even with no instance, a new fork or a taken spare pool can only be found by polling. */
    uint64_t latest_ns =
        now_ns +
        (collect_pools(&supervisor->pools) ? SOON_NS : idle_look_ns(tree->settings.sampler));

    supervisor->waits[WAIT_FOR_REGISTRY].revents = has_all ? 0 : POLLIN;
    return !has_all ? now_ns : look_ns < latest_ns ? look_ns : latest_ns;
}

static void watch_until_end(struct supervisor *supervisor)
{
    struct process_tree *tree = &supervisor->tree;

    while (!has_command_ended(supervisor)) {
        uint64_t next_ns = take_round(supervisor);

        if (supervisor->checkpoints != NULL &&
            is_checkpoint_due(supervisor->checkpoints, tree->has_changed))
            save_checkpoint(supervisor->checkpoints, tree_checkpoint(tree));
        /* The registry is edge-triggered, so do not sleep while registrations are pending. */
        if (supervisor->waits[WAIT_FOR_REGISTRY].revents == 0)
            ppoll(supervisor->waits, WAITS,
                  &(struct timespec){0, (long)kymo_ticks_between(monotonic_ns(), next_ns)}, NULL);
    }
    /* Drain the socket's backlog, which holds at most SOMAXCONN connections. */
    for (unsigned rounds = 0;
         rounds < SOMAXCONN / ADMITTED_AT_ONCE && !admit_registrations(supervisor, true);)
        rounds++;
}

/* A command that the agent cannot enter is watched from outside. */
static void observe_command(struct process_tree *tree)
{
    struct diagnostics problems = {0};

    tree->is_observed = tree_observe(tree, tree->launched, &problems);
    /* Warn now and not only in the report, since a server may never end. */
    if (!tree->is_observed && !is_process_gone(tree->launched))
        print_line(stderr, "kymo: %s, and from outside %s", tree->unwatched_reason, problems.error);
    diagnostics_free(&problems);
}

static void watch_command(struct supervisor *supervisor, const char *unwatched_reason,
                          struct diagnostics *diagnostics)
{
    const struct run_plan *plan = supervisor->plan;
    struct run_outcome *outcome = supervisor->outcome;
    struct process_tree *tree = &supervisor->tree;
    int status = STATUS_UNKNOWN;

    *tree = (struct process_tree){
        .settings = {plan->stall_ns, plan->keeps_all_events,
                     sampler_open(plan->stall_ns, plan->no_stop), plan->listener, plan->context,
                     diagnostics, region_folder(),
                     is_proc_of_this_namespace() ? pid_namespace_of(getpid()) : 0},
        .launched = outcome->launch.pid,
        .unwatched_reason =
            unwatched_reason != NULL
                ? unwatched_reason
                : "the agent did not start in the command: it ended too soon, the loader "
                  "ignored LD_PRELOAD, or a limit kept it from sharing memory",
        .pools = &supervisor->pools,
        .deaths = epoll_create1(EPOLL_CLOEXEC),
        .changed_ns = monotonic_ns(),
    };
    supervisor->waits[WAIT_FOR_END] =
        (struct pollfd){supervisor->forwarder != NULL ? forwarder_descriptor(supervisor->forwarder)
                                                      : open_pidfd(tree->launched),
                        POLLIN, 0};
    supervisor->waits[WAIT_FOR_REGISTRY] = (struct pollfd){supervisor->registry.events, POLLIN, 0};
    supervisor->waits[WAIT_FOR_DEATHS] = (struct pollfd){tree->deaths, POLLIN, 0};
    supervisor->checkpoints = plan->output != NULL ? checkpoints_open(plan->output) : NULL;
    if (unwatched_reason != NULL)
        observe_command(tree);
    watch_until_end(supervisor);
    if (supervisor->forwarder != NULL)
        status = outcome->launch.status = forwarder_close(supervisor->forwarder);
    outcome->recording = tree_finish(tree, status);
    checkpoints_close(supervisor->checkpoints);
    outcome->has_failed = diagnostics->error != NULL || diagnostics->damaged;
    if (outcome->recording.descriptor < 0)
        fail_with(diagnostics, "nothing was recorded: %s",
                  tree->has_agent ? "it ended as the agent was starting" : tree->unwatched_reason);
    sampler_close(tree->settings.sampler);
    free(tree->settings.folder);
    close(tree->deaths);
}

static bool start_command(struct supervisor *supervisor, struct agent_settings *settings,
                          const char *witness, struct diagnostics *diagnostics)
{
    const struct run_plan *plan = supervisor->plan;
    struct launch *launch = &supervisor->outcome->launch;

    measure_machine(settings);
    settings->numbers[KYMO_RUN_FIRST_SPARE] = (uint64_t)supervisor->pools.first_spare;
    settings->numbers[KYMO_RUN_CLASSES] = plan->classes;
    settings->numbers[KYMO_RUN_LARGE_RINGS] = plan->keeps_all_events;
    settings->numbers[KYMO_RUN_SUPERVISED_PID] = plan->is_in_place ? (uint64_t)getpid() : 0;
    /* Other commands and confined agents know the watcher by this name. */
    prctl(PR_SET_NAME, KYMO_WATCHER_NAME, 0, 0, 0);
    if (plan->is_in_place)
        return launch_in_place(launch, plan->arguments, put_agent_settings, settings, diagnostics);
    if (!launch_child(launch, plan->arguments, put_agent_settings, settings, diagnostics))
        return false;
    supervisor->forwarder = forwarder_open(launch->pid, plan->arguments, witness, diagnostics);
    if (supervisor->forwarder == NULL) {
        kill(launch->pid, SIGKILL);
        waitpid(launch->pid, NULL, 0);
        supervisor->outcome->was_launched = false;
        return false;
    }
    if (release_child(launch, plan->arguments[0], diagnostics))
        return true;
    forwarder_close(supervisor->forwarder);
    return false;
}

struct run_outcome supervise(const struct run_plan *plan, struct diagnostics *diagnostics)
{
    struct run_outcome outcome = {.recording.descriptor = -1, .was_launched = true};
    struct supervisor supervisor = {.plan = plan, .outcome = &outcome};

    if (!seccomp_allows_watching()) {
        print_line(stderr,
                   "kymo: a seccomp filter forbids calls that kymo needs, so %s runs unwatched",
                   plan->arguments[0]);
        launch_alone(&outcome.launch, plan->arguments, diagnostics);
        return outcome;
    }

    bool is_foreign;
    char *unwatched_reason = check_preload(plan->arguments[0], &is_foreign);
    struct agent_files files = find_agent_files(plan->classes, diagnostics);
    struct agent_settings settings = {
        &supervisor.registry, is_foreign ? NULL : files.preloads, {0}};

    outcome.was_launched =
        registry_open(&supervisor.registry, diagnostics) && files.preloads != NULL;
    pools_open(&supervisor.pools, supervisor.registry.token);
    if (outcome.was_launched && start_command(&supervisor, &settings, files.witness, diagnostics)) {
        configure_own_process();
        /* Most of a region's copy is never touched. Only with mmap can calloc skip clearing it. */
        mallopt(M_MMAP_THRESHOLD, LAZY_MEMORY_BYTES);
        console_open();
        if (plan->is_in_place && plan->output != NULL)
            keep_previous_recording(plan->output);
        watch_command(&supervisor, unwatched_reason, diagnostics);
    }
    pools_close(&supervisor.pools);
    registry_close(&supervisor.registry);
    free(files.preloads);
    free(files.witness);
    free(unwatched_reason);
    return outcome;
}
