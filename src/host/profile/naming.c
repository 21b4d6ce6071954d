/* Turns the addresses in a finished profile into frames and names. */
#include "format/lock_holders.h"
#include "host/profile/session.h"

#include <signal.h>

/* A fault this near the stack pointer is in the guard below the stack. */
#define NEAR_STACK_BYTES (UINT64_C(64) << 10)

/* A chain of waiters and holders is followed for this many steps. */
#define DEADLOCK_STEPS_MAX 64u

static const struct frame *frame_at(const struct session *session, struct code_point code,
                                    enum address_kind kind)
{
    return frame_retain(symbols_frames(session->symbols, code, kind)->frames[0]);
}

static void name_fatal(const struct session *session, struct fatal *fatal)
{
    const struct kymo_crash_note *crash = &session->recording->metadata.crash;

    fatal->stack = find_fatal_stack(session->recording, session->symbols, fatal);
    fatal->thread_name = thread_name(session, fatal->thread);
    fatal->is_stack_overflow =
        fatal->signal == SIGSEGV && fatal->code != crash->pc &&
        fatal->code - crash->stack_pointer + NEAR_STACK_BYTES < 2 * NEAR_STACK_BYTES;
}

static void rename_stall(const struct session *session, struct stall *stall)
{
    symbols_rename(session->symbols, &stall->stack);
    symbols_rename(session->symbols, &stall->waiting_for.stack);
    for (size_t i = 0; i < stall->samples.count; i++)
        symbols_rename(session->symbols, &stall->samples.items[i].stack);
}

/* Returns the thread that holds the lock for which `thread` is waiting, or 0. */
static uint64_t blocker_of(const struct metadata *metadata, uint64_t thread)
{
    for (size_t i = 0; i < metadata->lock_waits.count; i++) {
        if (metadata->lock_waits.items[i].note.waiter_thread == thread)
            return metadata->lock_waits.items[i].note.holder_thread;
    }
    return 0;
}

static bool is_deadlocked(const struct metadata *metadata, const struct kymo_lock_waits_note *wait)
{
    uint64_t thread = wait->waiter_thread != 0 ? wait->holder_thread : 0;

    for (unsigned steps = 0;
         steps < DEADLOCK_STEPS_MAX && thread != 0 && thread != wait->waiter_thread; steps++)
        thread = blocker_of(metadata, thread);
    return thread != 0 && thread == wait->waiter_thread;
}

static struct lock_user lock_user_of(const struct session *session, uint64_t thread,
                                     const char *name, uint64_t code)
{
    /* Use the module that was loaded last at the address, or the first if all were unloaded. */
    uint64_t ns = module_at(&session->recording->metadata, code, UINT64_MAX - 1) != NO_INDEX
                      ? UINT64_MAX - 1
                      : 0;

    return (struct lock_user){
        thread, name[0] != '\0' ? name : NULL,
        code != 0 ? frame_at(session, (struct code_point){code, ns}, ADDRESS_OF_PLACE) : NULL};
}

static void add_locks(const struct session *session, struct profile *profile)
{
    const struct metadata *metadata = &session->recording->metadata;

    for (size_t i = 0; i < metadata->locks.count; i++) {
        const struct kymo_lock_note *note = &metadata->locks.items[i];

        *LIST_ADD(profile->locks) = (struct lock){
            note->address != 0 ? symbols_variable(session->symbols, note->address)
                               : copy_text("(other)"),
            (enum kymo_lock_kind)note->lock_kind, note->address,
            .sums = {.waits = note->waits, .ns = note->wait_ns, .max_ns = note->max_wait_ns}};
    }
    for (size_t i = 0; i < metadata->lock_waits.count; i++) {
        const struct recorded_waits *waits = &metadata->lock_waits.items[i];
        const struct kymo_lock_waits_note *note = &waits->note;

        *LIST_ADD(profile->locks.items[waits->lock].waits) = (struct lock_waits){
            note->waits, note->wait_ns,
            lock_user_of(session, note->waiter_thread, waits->waiter_name, note->waiter_code),
            lock_user_of(session, note->holder_thread, waits->holder_name, note->holder_code),
            is_deadlocked(metadata, note)};
    }
}

void name_addresses(const struct session *session)
{
    struct profile *profile = session->profile;

    for (size_t i = 0; i < profile->functions.count && i < FUNCTIONS_NAMED; i++) {
        struct function *function = &profile->functions.items[i];

        function->frame = frame_at(session, function->code, ADDRESS_OF_FUNCTION);
    }
    if (profile->fatal.happened)
        name_fatal(session, &profile->fatal);
    for (size_t i = 0; i < profile->last_events.count; i++) {
        struct last_event *last = &profile->last_events.items[i];

        last->name = event_name(session->recording, last->event.number);
        last->code = frame_retain(event_frame(session, &last->event));
    }
    for (size_t i = 0; i < profile->stalls.count; i++)
        rename_stall(session, &profile->stalls.items[i]);
    for (size_t i = 0; i < profile->uncounted.count; i++)
        rename_stall(session, &profile->uncounted.items[i]);
    for (size_t i = 0; i < profile->groups.count; i++)
        rename_stall(session, &profile->groups.items[i].longest);
    add_locks(session, profile);
}
