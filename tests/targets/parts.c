/* Uses every part that a build can leave out. A signal handler's 60 ms fall inside a run. */
#include <kymo/kymo.h>

#include <stdio.h>
#include <time.h>

void kymo_tracer_name_task(uintptr_t task, const char *name)
{
    printf("task %u is %s\n", (unsigned)task, name);
}

int main(void)
{
    kymo_executor *loop = kymo_executor_open("loop");

    if (kymo_start(NULL) != 0)
        return 1;
    kymo_node_adopt(kymo_node_open("parser"), 7);
    kymo_on_wake(loop, 7);
    kymo_on_pass(loop);
    kymo_on_run_begin(loop, 7);
    kymo_record(KYMO_USER(1), 2);
    kymo_on_interrupt_entry(1);
    nanosleep(&(struct timespec){.tv_nsec = 60000000}, NULL);
    kymo_on_interrupt_exit(1);
    kymo_on_run_end(loop, 7);
    kymo_on_idle(loop);
    return kymo_save("parts.kymo") != 0;
}
