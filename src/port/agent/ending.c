/* What the end of a process leaves in its slot. */
#include "agent.h"
#include "crash_note.h"
#include "fault.h"
#include "format/monotonic.h"
#include "handover.h"
#include "registers.h"
#include "session.h"

/* The watcher looks at least ten times a second. It may then have a crash's stack to name. */
#define UNSEEN_TIMEOUT_NS 300000000u
#define SEEN_TIMEOUT_NS 2000000000u

/* Only the kernel knows where any stack but the first ends, and the process is dying anyway. */
static void note_stack(const struct kymo_recorder *recorder, uintptr_t top)
{
    const uintptr_t guard_bytes = (uintptr_t)KYMO_GUARD_PAGES_MAX * KYMO_CRASH_PAGE;
    uintptr_t end = top + KYMO_CRASH_STACK_BYTES;
    uintptr_t page = top - top % KYMO_CRASH_PAGE;

    if (kymo_first_stack_limit != 0 && top < kymo_first_stack_top &&
        top + guard_bytes > kymo_first_stack_limit) {
        kymo_note_stack_words(recorder, top, kymo_first_stack_limit,
                              end < kymo_first_stack_top ? end : kymo_first_stack_top);
        return;
    }
    /*
     * kymo_is_readable calls futex. A filter that allows threads allows that too, but another
     * filter may not.
     */
    if (kymo_is_main_thread() && !kymo_may_call_kernel())
        return;
    while (page < top + guard_bytes && !kymo_is_readable(page))
        page += KYMO_CRASH_PAGE;
    for (; page < end && kymo_is_readable(page); page += KYMO_CRASH_PAGE)
        kymo_note_stack_words(recorder, top, page, page + KYMO_CRASH_PAGE);
}

void kymo_record_crash(const siginfo_t *details, const void *context)
{
    static uint32_t has_crashed;
    struct kymo_recorder *recorder = kymo_running();

    /* Partner: another thread that crashes. Only the first is kept. */
    if (recorder == NULL || !kymo_port_swap(&has_crashed, 0, 1))
        return;
    kymo_note_crash(recorder, details, context);
    note_stack(recorder, kymo_register_of((const ucontext_t *)context, KYMO_STACK_REGISTER));
}

void kymo_record_exit_code(int code)
{
    if (kymo_is_recording())
        kymo_store(&kymo_own_slot->exit_code, (uint32_t)(code & 0xff) + 1);
}

/* Recording goes on, since other threads may still be in their loops. */
void kymo_record_clean_end(void)
{
    const struct kymo_recorder *recorder = kymo_running();

    if (recorder != NULL && kymo_load(&recorder->view.crash->signal) == 0)
        kymo_store(&recorder->view.header->ending, KYMO_ENDING_CLOSED);
}

void kymo_let_watcher_finish(void)
{
    if (!kymo_is_recording() || kymo_command.settings[KYMO_RUN_SUPERVISED_PID] != 1 ||
        kymo_own_slot != kymo_pool->slots || kymo_own_slot->pid != 1 ||
        /* Partner of this and the load below: the command's supervisor. */
        !kymo_port_swap(&kymo_pool->farewell, KYMO_END_NOT_YET, KYMO_END_UNSEEN))
        return;

    uint64_t start_ns = monotonic_ns();

    for (uint32_t state; (state = kymo_load(&kymo_pool->farewell)) != KYMO_END_SAVED;) {
        if (monotonic_ns() - start_ns >
            (state == KYMO_END_UNSEEN ? UNSEEN_TIMEOUT_NS : SEEN_TIMEOUT_NS))
            return;
    }
}
