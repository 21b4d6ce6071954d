/* scheduled SCENE: plays a preemptive kernel on one thread, and saves x.kymo. */
#include "format/monotonic.h"

#include <kymo/kymo.h>
#include <string.h>

enum {
    LOW = 1,
    MIDDLE,
    HIGH,
    LOCK = 0x1000,
    VECTOR = 23
};

static kymo_executor *cpu;

static void spin(uint64_t us)
{
    for (uint64_t end = monotonic_ns() + us * 1000; monotonic_ns() < end;)
        continue;
}

static void run(uintptr_t task, uint64_t us)
{
    kymo_on_switch(cpu, task);
    spin(us);
}

/* Many short runs and an interrupt take 100 ms, and wrap the ring. */
static void crowd_out(void)
{
    for (int i = 0; i < 1000; i++) {
        run(MIDDLE, 70);
        kymo_on_interrupt_entry(VECTOR);
        spin(30);
        kymo_on_interrupt_exit(VECTOR);
    }
}

int main(int count, char **arguments)
{
    static const char *const names[] = {"low", "middle", "high"};

    if (count != 2 || kymo_start(NULL) != 0)
        return 1;
    cpu = kymo_executor_open("cpu");
    kymo_name_object(LOCK, "bus");
    for (int i = 0; i < 3; i++) {
        kymo_node_adopt(kymo_node_open(names[i]), (uintptr_t)i + 1);
        kymo_on_priority(cpu, (uintptr_t)i + 1, i);
        kymo_on_block(cpu, (uintptr_t)i + 1, 0);
    }
    kymo_on_wake(cpu, LOW);
    run(LOW, 10);
    kymo_on_acquire(cpu, LOW, LOCK);
    kymo_on_wake(cpu, HIGH);
    kymo_on_wake(cpu, MIDDLE);
    run(HIGH, 10);
    kymo_on_block(cpu, HIGH, LOCK);
    crowd_out();
    if (strcmp(arguments[1], "ends") == 0) {
        kymo_on_block(cpu, MIDDLE, 0);
        run(LOW, 10);
        kymo_on_release(cpu, LOW, LOCK);
        kymo_on_wake(cpu, HIGH);
        kymo_on_block(cpu, LOW, 0);
        run(HIGH, 10);
        kymo_on_block(cpu, HIGH, 0);
        for (int i = 0; i < 5000; i++)
            kymo_on_idle(cpu), kymo_record(KYMO_USER(0), 0);
    }
    return kymo_save("x.kymo") != 0;
}
