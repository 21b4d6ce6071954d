/* Uses every public macro that takes arguments. It is C and C++, and is only compiled. */
#include <kymo/uv.h>

#include <kymo/fiber.h>
#include <kymo/firmware.h>

/* An int is a fair value, as it would be for a function. */
#pragma GCC diagnostic ignored "-Wsign-conversion"

int use_macros(kymo_executor *executor, const char *text, int number, kymo_write_function *write);

int use_macros(kymo_executor *executor, const char *text, int number, kymo_write_function *write)
{
    const struct kymo_item items[] = {{KYMO_USER(number), KYMO_IN_GROUP(3)}};

    KYMO_UV_SCOPE(text);
    KYMO_UV_SCOPE("a second in one block");

    KYMO_RECORD_LINE();
    KYMO_RECORD_LINE(1, 2, 3, 4, 5, 6, 7, 8, 9, (uintptr_t)text);
    KYMO_RECORD_CALLER();
    KYMO_RECORD_CALLER(number);
    KYMO_RECORD_ENTRY(KYMO_EVENT_READ_ENTRY);
    KYMO_RECORD_ENTRY(KYMO_EVENT_READ_ENTRY, number, sizeof items);
    if (number > 0)
        KYMO_RECORD_EXIT(KYMO_EVENT_READ_EXIT);
    else
        KYMO_RECORD_EXIT(KYMO_EVENT_READ_EXIT, -1);

    kymo_record(KYMO_USER(0), 1);
    kymo_record_2(KYMO_USER(1), 1, KYMO_EVENT_LINE, kymo_here());
    kymo_record_n(items, 1);
    kymo_on_pass(executor);
    kymo_on_wake(executor, 1);
    kymo_on_run_begin(executor, 1);
    kymo_on_interrupt_entry(7);
    kymo_on_interrupt_exit(7);
    kymo_on_switch(executor, 2);
    kymo_on_run_end(executor, 2);
    kymo_on_priority(executor, 2, number);
    kymo_on_acquire(executor, 2, 3);
    kymo_on_release(executor, 2, 3);
    kymo_on_block(executor, 2, 3);
    kymo_on_idle(executor);
    return kymo_dump(KYMO_DUMP_ZLIB, write, NULL) +
           kymo_dump_previous(KYMO_DUMP_BASE64, write, NULL);
}
