/* The high-water marks of tasks' stacks, which are found a few words at a time. */
#include "core/task_states.h"
#include "port/firmware/session.h"

#include <kymo/firmware.h>

#define WORDS_PER_STEP 8u

/* The entry that is being checked, and how many bytes of its stack have proved unused. */
static uint32_t turn;
static uint32_t checked;

/* What the kernel fills stacks with. */
static uint32_t filler;

static void check_some_words(void)
{
    kymo_port_hold hold;

    kymo_hold_tables(&hold);

    struct kymo_task_history *history = &kymo_region.histories[turn];
    const kymo_any_word *stack = (const kymo_any_word *)(uintptr_t)history->stack;
    uint32_t end = stack != NULL ? history->stack_unused : 0;
    uint32_t pause = checked + 4 * WORDS_PER_STEP;

    while (checked < end && checked != pause && stack[checked / 4] == filler)
        checked += 4;
    if (checked < end && checked != pause)
        history->stack_unused = checked;
    if (checked != pause) {
        checked = 0;
        turn = turn + 1 != KYMO_HISTORY_SLOTS ? turn + 1 : 0;
    }
    kymo_release_tables(&hold);
}

static void check_stacks(bool checks_all)
{
    /* The stack that was begun earlier is checked a second time, from its start. */
    for (uint32_t left = checks_all ? KYMO_HISTORY_SLOTS + 1 : 1; left != 0;
         left -= !checks_all || checked == 0)
        check_some_words();
}

void kymo_watch_stack(kymo_executor *executor, uintptr_t task, const void *lowest, size_t size)
{
    kymo_port_hold hold;

    if (KYMO_HISTORY_SLOTS == 0 || executor == NULL || lowest == NULL || size < 4)
        return;
    kymo_hold_tables(&hold);

    struct kymo_task_entry *entry =
        kymo_search_entries(kymo_task_key(kymo_handle_set(executor), task));

    if (entry != NULL) {
        struct kymo_task_history *history = kymo_history_of(entry);

        filler = *(const kymo_any_word *)lowest;
        checked = 0;
        history->stack = (uintptr_t)lowest;
        history->stack_size = history->stack_unused = (uint32_t)size & ~3u;
        kymo_check_stacks = check_stacks;
    }
    kymo_release_tables(&hold);
}
