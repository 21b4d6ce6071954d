/* Prints what a run's two hooks cost, among few tasks and among many, as event_cost does. */
#include "rounds.h"

#include <kymo/kymo.h>

#include <stdio.h>

#define FEW_TASKS 10u
#define MANY_TASKS 10000u
#define NODES 10u

static kymo_executor *loop;

/* In the order that they run, which is no order in memory. */
static uintptr_t few[MANY_TASKS];
static uintptr_t many[MANY_TASKS];

static void run_tasks(const uintptr_t *tasks)
{
    for (unsigned pass = 0; pass < CALLS / MANY_TASKS; pass++) {
        for (unsigned i = 0; i < MANY_TASKS; i++) {
            kymo_on_run_begin(loop, tasks[i]);
            kymo_on_run_end(loop, tasks[i]);
        }
    }
}

static void run_few(void)
{
    run_tasks(few);
}

static void run_many(void)
{
    run_tasks(many);
}

static void switch_few(void)
{
    for (unsigned i = 0; i < CALLS; i++)
        kymo_on_switch(loop, few[i % 8]);
    kymo_on_idle(loop);
}

static void adopt_tasks(uintptr_t *tasks, unsigned count, uintptr_t first)
{
    for (unsigned i = 0; i < MANY_TASKS; i++) {
        unsigned number = i * 7919 % count;

        tasks[i] = first + (uintptr_t)number * 208;
        kymo_node_adopt(kymo_node_open((char[]){(char)('a' + number % NODES), 0}), tasks[i]);
    }
}

static void end_tasks(const uintptr_t *tasks)
{
    for (unsigned i = 0; i < MANY_TASKS; i++)
        kymo_on_task_end(loop, tasks[i]);
}

int main(void)
{
    double counter = 0, among_few = 0, among_many = 0, a_switch = 0;

    if (kymo_start(NULL) != 0)
        return 1;
    loop = kymo_executor_open("loop");
    for (int round = 0; round < ROUNDS; round++) {
        keep_best(&counter, read_counter);
        adopt_tasks(few, FEW_TASKS, 0x55550000a000);
        keep_best(&among_few, run_few);
        keep_best(&a_switch, switch_few);
        end_tasks(few);
        adopt_tasks(many, MANY_TASKS, 0x55550000a000);
        keep_best(&among_many, run_many);
        end_tasks(many);
    }
    printf("counter %f\nfew %f\nmany %f\nswitch %f\n", counter, among_few, among_many, a_switch);
    return 0;
}
