/*
 * kymo without an operating system. Write kymo_config.h, and put it on the include path of kymo's
 * sources:
 *
 *   KYMO_DWT_HZ          Picks Cortex-M's cycle counter. kymo_start gives -ENODEV if it is still
 *   KYMO_SYSTICK_HZ      Picks SysTick, with any reload value. Either one replaces the next four
 *   KYMO_COUNTER()       Reads a counter that counts up, and is the same on every core
 *   KYMO_COUNTER_BITS    Its width, 16 to 64
 *   KYMO_COUNTER_HZ      Its frequency, 1,000 to 2^32 - 1
 *   KYMO_WIDE_COUNTER()  Optional: the same ticks in 64 bits. It is then read in place of the other
 *   KYMO_CORES           Optional, with KYMO_CORE_ID(), which gives 0 to KYMO_CORES - 1
 *   KYMO_REGION_SECTION  Optional: a section that start-up leaves alone, such as ".noinit"
 *
 * The three functions may be called with interrupts masked, and must not call kymo.
 * docs/firmware.md has the optional sizes: KYMO_RING_ITEMS, KYMO_MAX_EXECUTORS, KYMO_MAX_NODES,
 * KYMO_MAX_TASKS, KYMO_MAX_CELLS, KYMO_MAX_HOLDUPS, KYMO_NAME_BYTES and KYMO_HISTOGRAMS.
 *
 * kymo_start takes only NULL. There is no kymo_save, server or kymo_version. Errors have newlib's
 * numbers. A handler that masking does not hold off, as for an NMI or a fault, may call only
 * kymo_on_fatal, kymo_dump and what <kymo/figures.h> has.
 */
#ifndef KYMO_FIRMWARE_H
#define KYMO_FIRMWARE_H

#include <kymo/kymo.h>

/* On firmware, a buffer of this many bytes is always enough for kymo_fetch to make progress. */
#define KYMO_FIRMWARE_FETCH_MIN 576u

/*
 * Counts the counter's wraps. Unless the counter has 64 bits or there is a KYMO_WIDE_COUNTER, call
 * this at least twice a wrap from kymo_start on, also while asleep. With KYMO_SYSTICK_HZ, call it
 * exactly once in SysTick's handler, and as a tickless sleep ends. Safe anywhere, on any core.
 */
KYMO_API void kymo_tick(void);

/*
 * Records a fatal error, whichever classes are off. `pc` is the instruction that failed, and
 * `caller` a return address, such as the link register; either may be 0. Safe anywhere. If it
 * interrupts kymo itself from an NMI or a fault, that handler must not return.
 */
KYMO_API void kymo_on_fatal(uintptr_t code, uintptr_t pc, uintptr_t caller);

/*
 * The same, with the stack pointer of the code that failed, from which the command finds a
 * backtrace in an image. On Cortex-M, kymo_on_fatal finds that from the exception frame.
 */
KYMO_API void kymo_on_fault(uintptr_t code, uintptr_t pc, uintptr_t caller,
                            uintptr_t stack_pointer);

/*
 * Has kymo find how much of an adopted task's stack was never used. The stack grows down towards
 * `lowest`, and is filled with one word. Each kymo_tick checks a few words, and a dump all. It
 * needs KYMO_TASK_TOTALS. The memory must last until the task's end. Safe anywhere.
 */
KYMO_API void kymo_watch_stack(kymo_executor *executor, uintptr_t task, const void *lowest,
                               size_t size);

/*
 * As kymo_dump, for the recording that a reset cut short. Call it before kymo_start and before any
 * name is opened, as those take the memory over. Errors: -EALREADY after them; -ENODATA if the
 * memory holds garbage, a recording that was stopped, or one of other sizes; those of kymo_dump.
 * Safe anywhere but in an NMI or a fault.
 */
KYMO_API int kymo_dump_previous(unsigned format, kymo_write_function *write, void *context);

/*
 * The rest serves the two macros, and is as safe as the calls that they name. With them, a program
 * that only asks for KYMO_DUMP_BASE64 links neither the encoder nor its 8 KiB.
 */
KYMO_API int kymo_dump_base64_(kymo_write_function *write, void *context);
KYMO_API int kymo_dump_previous_base64_(kymo_write_function *write, void *context);

KYMO_INLINE int kymo_dump_chosen_(unsigned format, kymo_write_function *write, void *context)
{
    return format == KYMO_DUMP_BASE64 ? kymo_dump_base64_(write, context)
                                      : kymo_dump(format, write, context);
}

KYMO_INLINE int kymo_dump_previous_chosen_(unsigned format, kymo_write_function *write,
                                           void *context)
{
    return format == KYMO_DUMP_BASE64 ? kymo_dump_previous_base64_(write, context)
                                      : kymo_dump_previous(format, write, context);
}

#define kymo_dump(format, write, context) kymo_dump_chosen_(format, write, context)
#define kymo_dump_previous(format, write, context)                                                 \
    kymo_dump_previous_chosen_(format, write, context)

#endif
