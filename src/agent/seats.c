#include "agent/seats.h"

#include "agent/loops.h"
#include "format/decimal.h"

#include <string.h>

struct kymo_seat {
    char name[KYMO_TASK_NAME_SIZE];
    /* Among the seats of that name, from 1. The main thread's has none. */
    uint32_t number;
    bool is_taken;
    kymo_node *node;
    kymo_executor *executors[KYMO_LOOPS_MAX];
    bool is_lent[KYMO_LOOPS_MAX];
};

static struct kymo_seat seats[KYMO_AGENT_EXECUTORS];
static uint32_t seat_count;
static uint32_t executor_count;

static struct kymo_seat *find_seat(const char *name, bool is_main_thread, bool is_needed)
{
    uint32_t number = !is_main_thread;

    for (struct kymo_seat *seat = seats; seat < seats + seat_count; seat++) {
        if (strcmp(seat->name, name) != 0 || (seat->number == 0) != is_main_thread)
            continue;
        /* Partner: kymo_leave_seat. */
        if (!kymo_load_acquire(&seat->is_taken))
            return seat;
        number++;
    }
    if (seat_count >= (is_needed ? KYMO_AGENT_EXECUTORS : KYMO_AGENT_EXECUTORS / 2))
        return NULL;

    struct kymo_seat *seat = &seats[seat_count++];

    memcpy(seat->name, name, sizeof seat->name);
    seat->number = number;
    return seat;
}

void kymo_follow_task_name(void)
{
    static PER_THREAD char logged[KYMO_TASK_NAME_SIZE];

    if (memcmp(logged, kymo_task_name(), sizeof logged) == 0)
        return;
    memcpy(logged, kymo_task_name(), sizeof logged);
    kymo_name_thread(logged);
}

struct kymo_seat *kymo_take_seat(bool is_main_thread, bool is_needed)
{
    char name[KYMO_TASK_NAME_SIZE] = "loop";

    if (kymo_task_name()[0] != '\0')
        memcpy(name, kymo_task_name(), sizeof name);
    kymo_follow_task_name();

    struct kymo_seat *seat = find_seat(name, is_main_thread, is_needed);

    if (seat != NULL)
        seat->is_taken = true;
    if (seat == NULL && is_needed)
        kymo_count_missing_executor();
    if (seat != NULL && seat->node == NULL) {
        seat->node = kymo_node_open(name);
        kymo_node_adopt(seat->node, (uintptr_t)seat->node);
    }
    return seat;
}

void kymo_leave_seat(struct kymo_seat *seat)
{
    if (seat != NULL)
        kymo_store_release(&seat->is_taken, false);
}

kymo_node *kymo_node_of_seat(const struct kymo_seat *seat)
{
    return seat != NULL ? seat->node : NULL;
}

static kymo_executor *open_executor(const struct kymo_seat *seat)
{
    char name[KYMO_TASK_NAME_SIZE + KYMO_DECIMAL_SIZE];
    size_t length = strlen(seat->name);

    if (executor_count == KYMO_AGENT_EXECUTORS) {
        kymo_count_missing_executor();
        return NULL;
    }
    executor_count++;
    memcpy(name, seat->name, sizeof seat->name);
    if (seat->number != 0) {
        name[length] = ' ';
        kymo_put_decimal(name + length + 1, seat->number);
    }
    return kymo_executor_open(name);
}

kymo_executor *kymo_borrow_executor(struct kymo_seat *seat)
{
    for (unsigned i = 0; seat != NULL && i < KYMO_LOOPS_MAX; i++) {
        if (seat->is_lent[i])
            continue;
        if (seat->executors[i] == NULL)
            seat->executors[i] = open_executor(seat);
        seat->is_lent[i] = seat->executors[i] != NULL;
        return seat->executors[i];
    }
    return NULL;
}

void kymo_return_executor(struct kymo_seat *seat, kymo_executor *executor)
{
    for (unsigned i = 0; seat != NULL && i < KYMO_LOOPS_MAX; i++)
        seat->is_lent[i] &= seat->executors[i] != executor;
}

void kymo_empty_seats(void)
{
    for (struct kymo_seat *seat = seats; seat < seats + seat_count; seat++) {
        seat->is_taken = false;
        memset(seat->is_lent, 0, sizeof seat->is_lent);
    }
}
