/* How a process ended, and which of several processes' endings matters most. */
#include "host/model/profile.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

char *signal_name(uint32_t signal)
{
    const char *name = sigabbrev_np((int)signal);

    return name != NULL ? format_text("SIG%s", name) : format_text("signal %" PRIu32, signal);
}

char *fatal_reason(const struct fatal *fatal)
{
    static const char *const sources[] = {"core",
                                          "RTEMS API",
                                          "POSIX API",
                                          "bdbuf",
                                          "application",
                                          "exit",
                                          "BSP",
                                          "assert",
                                          "stack checker",
                                          "exception",
                                          "SMP",
                                          "panic",
                                          "invalid heap free",
                                          "heap",
                                          "spurious interrupt"};

    if (fatal->signal != 0)
        return signal_name(fatal->signal);
    if (fatal->source < COUNT_OF(sources))
        return copy_text(sources[fatal->source]);
    return format_text("source %" PRIu64, fatal->source);
}

bool is_crash(const struct fatal *fatal)
{
    return fatal->happened &&
           (!fatal->is_seen_from_outside || fatal->signal == SIGSEGV || fatal->signal == SIGBUS ||
            fatal->signal == SIGFPE || fatal->signal == SIGILL || fatal->signal == SIGABRT);
}

bool is_death(const struct profile *profile)
{
    const struct process *process = &profile->process;
    const struct fatal *fatal = &profile->fatal;

    if (profile->ends_outside_range)
        return false;
    if (!fatal->happened)
        return process->has_totals && process->ending == KYMO_ENDING_DEAD &&
               process->exit.kind == KYMO_EXIT_UNKNOWN;
    return fatal->signal != 0 || fatal->source != FATAL_SOURCE_EXIT || !fatal->has_code ||
           fatal->code != 0;
}

bool is_end_undated(const struct profile *profile)
{
    const struct process *process = &profile->process;

    if (!process->has_totals || profile->fatal.happened || profile->ends_outside_range)
        return false;
    return profile->target.is_firmware
               ? process->ending != KYMO_ENDING_SAVED
               : process->ending == KYMO_ENDING_DEAD && !process->exit.was_seen;
}

bool may_have_hung(const struct profile *profile, size_t executor)
{
    const struct executor *own = &profile->executors.items[executor];

    if (!is_end_undated(profile) || own->current == NO_INDEX || own->is_hidden || own->may_block ||
        own->running_ns > profile->stall_ns)
        return false;
    /* If the sampler saw the run continue, it is already listed as a stall. */
    for (size_t i = 0; i < profile->recent_stalls.count; i++) {
        if (profile->recent_stalls.items[i].run.is_open &&
            profile->recent_stalls.items[i].run.executor == executor)
            return false;
    }
    return true;
}

uint32_t ending_signal(const struct profile *profile)
{
    const struct process_exit *ended = &profile->process.exit;

    if (ended->kind != KYMO_EXIT_UNKNOWN)
        return ended->kind == KYMO_EXIT_BY_SIGNAL ? ended->number : 0;
    return profile->fatal.happened ? profile->fatal.signal : 0;
}

const char *process_state(const struct profile *profile)
{
    const struct process *process = &profile->process;
    enum kymo_ending ending = process->has_totals ? process->ending : KYMO_ENDINGS;

    if (process->exit.kind == KYMO_EXIT_WITH_CODE)
        return ending_word(KYMO_ENDING_CLOSED);
    if (process->exit.kind == KYMO_EXIT_BY_SIGNAL)
        return is_crash(&profile->fatal) ? "crashed" : "killed";
    return profile->fatal.happened && (ending == KYMO_ENDING_DEAD || ending == KYMO_ENDINGS)
               ? "crashed"
               : ending_word(ending);
}

const struct profile *main_process(const struct profile *first)
{
    const struct profile *found = first;

    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        if (profile->process.exit.was_launched || (profile->process.pid == found->process.pid &&
                                                   found->process.ending == KYMO_ENDING_REPLACED))
            found = profile;
    }
    return found;
}

enum death_rank rank_death(const struct profile *profile, const struct profile *leader)
{
    const struct fatal *fatal = &profile->fatal;

    if (!fatal->happened || profile->ends_outside_range)
        return NO_DEATH;
    if (profile == leader)
        return is_crash(fatal) ? MAIN_CRASHED : MAIN_KILLED;
    if (is_crash(fatal))
        return HELPER_CRASHED;
    /* Shells and servers use these signals to end their helpers normally. */
    return fatal->signal == SIGTERM || fatal->signal == SIGPIPE || fatal->signal == SIGINT ||
                   fatal->signal == SIGHUP
               ? NO_DEATH
               : HELPER_KILLED;
}

const struct profile *most_severe_death(const struct profile *first)
{
    const struct profile *leader = main_process(first);
    const struct profile *found = NULL;
    enum death_rank best = NO_DEATH;

    for (const struct profile *profile = first; profile != NULL; profile = profile->next) {
        enum death_rank rank = rank_death(profile, leader);

        if (rank > best || (rank == best && found != NULL && profile->fatal.ns < found->fatal.ns)) {
            found = profile;
            best = rank;
        }
    }
    return found;
}
