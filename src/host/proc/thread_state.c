#include "host/proc/thread_state.h"

#include "format/monotonic.h"
#include "host/proc/processes.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define STAT_USER_TICKS 14u
#define STAT_SYSTEM_TICKS 15u

/* The caller frees it. */
static char *read_thread_file(struct thread_id id, const char *name)
{
    char path[64];

    snprintf(path, sizeof path, "task/%d/%s", id.thread, name);
    return read_proc(id.process, path);
}

int open_thread_file(struct thread_id id, const char *name)
{
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", id.process, id.thread, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static const char *status_field(const char *status, const char *label)
{
    const char *line = strstr(status, label);

    return line != NULL ? line + strlen(label) : "";
}

struct schedule parse_schedule(const char *text)
{
    struct schedule schedule;
    char *next;

    schedule.running_ns = strtoull(text, &next, 10);
    schedule.queued_ns = strtoull(next, &next, 10);
    schedule.turns = strtoull(next, NULL, 10);
    return schedule;
}

struct schedule read_schedule(struct thread_id id)
{
    char *text = read_thread_file(id, "schedstat");
    struct schedule schedule = parse_schedule(text);

    free(text);
    return schedule;
}

static void read_times(struct thread_id id, struct thread_state *state)
{
    struct schedule schedule = read_schedule(id);

    state->running_ns = schedule.running_ns;
    state->queued_ns = schedule.queued_ns;
    if (state->running_ns != 0)
        return;

    /* A kernel without schedstat still counts ticks. */
    char *text = read_thread_file(id, "stat");

    state->running_ns =
        (kymo_stat_number(text, STAT_USER_TICKS) + kymo_stat_number(text, STAT_SYSTEM_TICKS)) *
        (1000000000u / (uint64_t)sysconf(_SC_CLK_TCK));
    free(text);
}

/* A thread in a cgroup's freezer shows as sleeping, so only its wchan tells them apart. */
static bool is_frozen(struct thread_id id)
{
    char *channel = read_thread_file(id, "wchan");
    bool frozen = strstr(channel, "freezer") != NULL || strstr(channel, "refrigerator") != NULL ||
                  strcmp(channel, "get_signal") == 0;

    free(channel);
    return frozen;
}

bool read_thread_state(struct thread_id id, struct thread_state *state)
{
    char *status = read_thread_file(id, "status");
    char letter = *status_field(status, "\nState:\t");

    state->sleeps = strtoull(status_field(status, "\nvoluntary_ctxt_switches:"), NULL, 10);
    free(status);
    if (letter == '\0' || letter == 'Z' || letter == 'X')
        return false;
    read_times(id, state);
    state->read_ns = monotonic_ns();
    state->activity = letter == 'R'                                     ? ACTIVITY_RUNNABLE
                      : letter == 'T' || letter == 't' || is_frozen(id) ? ACTIVITY_STOPPED
                                                                        : ACTIVITY_ASLEEP;
    return true;
}

/* The file has "running"; or the call, its arguments if there is one, the stack pointer and pc. */
enum entry_result parse_kernel_entry(const char *text, struct kernel_entry *entry)
{
    char *next;

    *entry = (struct kernel_entry){.call = strtol(text, &next, 10)};
    for (size_t i = 0; next[0] == ' ' && next[1] == '0'; i++) {
        entry->stack_pointer = entry->pc;
        entry->pc = strtoull(next, &next, 16);
        if (i < COUNT_OF(entry->arguments))
            entry->arguments[i] = entry->pc;
    }
    return text[0] == 'r' ? ENTRY_IS_RUNNABLE : entry->pc != 0 ? ENTRY_FOUND : ENTRY_HIDDEN;
}

enum entry_result find_kernel_entry(struct thread_id id, struct kernel_entry *entry)
{
    char *text = read_thread_file(id, "syscall");
    enum entry_result result = parse_kernel_entry(text, entry);

    free(text);
    return result;
}

struct call_name name_call(long number)
{
    static const struct {
        long number;
        const char *name;
    } calls[] = {
#define SYSTEM_CALL(name) {__NR_##name, #name},
#include "system_calls.def"
#undef SYSTEM_CALL
        {NO_CALL, "page fault"},
    };
    struct call_name call;

    snprintf(call.text, sizeof call.text, "system call %d", (int)number);
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (calls[i].number == number)
            snprintf(call.text, sizeof call.text, "%s", calls[i].name);
    }
    return call;
}
