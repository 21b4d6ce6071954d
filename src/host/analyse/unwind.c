#include "host/analyse/unwind.h"

#include <elfutils/libdwfl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define REGISTERS_MAX 32u

struct architecture {
    const char *name;
    unsigned registers;
    unsigned stack_register;
    /* Where a call leaves its return address: a register, or the top of the stack. */
    uint64_t return_place;
};

static const struct architecture architectures[] = {
    {"x86_64", 16, 7, KYMO_FIRST_STACK_PLACE},
    {"aarch64", 32, 31, 30},
};

struct unwinder {
    const struct notes *notes;
    const struct architecture *architecture;
    struct symbols *symbols;
    Dwfl *session;
    struct id_map word_by_place;
    /* The first frame to unwind from. */
    uint64_t pc;
    uint64_t stack_pointer;
    bool *is_reported;
    struct stack stack;
};

static uint64_t word_at(struct unwinder *unwinder, uint64_t place)
{
    uint32_t index = id_map_get(&unwinder->word_by_place, place);

    return index != NO_INDEX ? unwinder->notes->crash.words.items[index].value : 0;
}

/* Words that were not kept read as zero, which ends the stack if one is a return address. */
static bool read_memory(Dwfl *session, Dwarf_Addr address, Dwarf_Word *value, void *context)
{
    struct unwinder *unwinder = context;
    uint64_t offset = address - unwinder->notes->crash.stack_pointer;

    (void)session;
    *value = offset % 8 == 0 ? word_at(unwinder, KYMO_FIRST_STACK_PLACE + offset / 8) : 0;
    return true;
}

static pid_t next_thread(Dwfl *session, void *context, void **thread_context)
{
    bool is_first = *thread_context == NULL;

    (void)session;
    *thread_context = context;
    return is_first;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
    struct unwinder *unwinder = context;
    Dwarf_Word values[REGISTERS_MAX];

    for (unsigned i = 0; i < unwinder->architecture->registers; i++)
        values[i] = word_at(unwinder, i);
    values[unwinder->architecture->stack_register] = unwinder->stack_pointer;
    dwfl_thread_state_register_pc(thread, unwinder->pc);
    return dwfl_thread_state_registers(thread, 0, unwinder->architecture->registers, values);
}

/* Tells libdw of the module that holds an address. False if there is none, or no file for it. */
static bool report_module(struct unwinder *unwinder, uint64_t address)
{
    uint32_t index = module_at(unwinder->notes, address, unwinder->notes->crash.ns);
    const char *path = index != NO_INDEX ? symbols_module_path(unwinder->symbols, index) : NULL;

    if (path == NULL || unwinder->is_reported[index])
        return path != NULL;
    dwfl_report_begin_add(unwinder->session);
    unwinder->is_reported[index] =
        dwfl_report_elf(unwinder->session, path, path, -1,
                        unwinder->notes->modules.items[index].bias, true) != NULL;
    dwfl_report_end(unwinder->session, NULL, NULL);
    return unwinder->is_reported[index];
}

static bool find_frame(Dwarf_CFI *information, Dwarf_Addr address, Dwarf_Frame **frame)
{
    return information != NULL && dwarf_cfi_addrframe(information, address, frame) == 0;
}

/* libdw would guess by the frame pointer where there is no rule, and could skip or invent callers.
 */
static bool has_rule(struct unwinder *unwinder, uint64_t address)
{
    Dwfl_Module *module =
        report_module(unwinder, address) ? dwfl_addrmodule(unwinder->session, address) : NULL;
    Dwarf_Frame *frame = NULL;
    Dwarf_Addr bias = 0;
    Dwarf_Op room[3];
    Dwarf_Op *operations;
    size_t count;

    if (module == NULL)
        return false;

    Dwarf_CFI *information = dwfl_module_eh_cfi(module, &bias);

    if (!find_frame(information, address - bias, &frame)) {
        information = dwfl_module_dwarf_cfi(module, &bias);
        if (!find_frame(information, address - bias, &frame))
            return false;
    }
    /* A thread's first function says that its return address is undefined. */
    unwinder->stack.is_whole =
        dwarf_frame_register(frame, dwarf_frame_info(frame, NULL, NULL, NULL), room, &operations,
                             &count) == 0 &&
        count == 0 && operations == room;
    free(frame);
    return !unwinder->stack.is_whole;
}

static void add_frame(struct unwinder *unwinder, uint64_t address)
{
    *LIST_ADD(unwinder->stack.frames) = (struct code_point){address, unwinder->notes->crash.ns};
}

static int take_frame(Dwfl_Frame *frame, void *context)
{
    struct unwinder *unwinder = context;
    bool is_exact = true;
    Dwarf_Addr pc;

    /* Asking whether it is exact unwinds a step further, which needs the module. */
    if (!dwfl_frame_pc(frame, &pc, NULL) || pc == 0)
        return DWARF_CB_ABORT;
    report_module(unwinder, pc);
    dwfl_frame_pc(frame, &pc, &is_exact);
    pc -= !is_exact;
    add_frame(unwinder, pc);
    return has_rule(unwinder, pc) && unwinder->stack.frames.count < FRAMES_MAX ? DWARF_CB_OK
                                                                               : DWARF_CB_ABORT;
}

/* After a call through a bad pointer, no rule applies, but the return address is just where the
 * call put it. */
static void step_out_of_nowhere(struct unwinder *unwinder)
{
    uint64_t place = unwinder->architecture->return_place;

    add_frame(unwinder, unwinder->pc);
    unwinder->pc = word_at(unwinder, place) - 1;
    unwinder->stack_pointer += place == KYMO_FIRST_STACK_PLACE ? 8 : 0;
}

static void unwind(struct unwinder *unwinder)
{
    static const Dwfl_Thread_Callbacks callbacks = {.next_thread = next_thread,
                                                    .memory_read = read_memory,
                                                    .set_initial_registers = set_registers};
    const struct noted_crash *crash = &unwinder->notes->crash;

    for (size_t i = 0; i < crash->words.count; i++)
        id_map_put(&unwinder->word_by_place, crash->words.items[i].place, i);
    if (crash->code > 0 && crash->fault_address == crash->pc && crash->signal == SIGSEGV &&
        word_at(unwinder, unwinder->architecture->return_place) != 0)
        step_out_of_nowhere(unwinder);

    size_t before = unwinder->stack.frames.count;

    if (report_module(unwinder, unwinder->pc) &&
        dwfl_attach_state(unwinder->session, NULL, 1, &callbacks, unwinder))
        dwfl_getthread_frames(unwinder->session, 1, take_frame, unwinder);
    if (unwinder->stack.frames.count == before)
        add_frame(unwinder, unwinder->pc);
}

struct stack unwind_crash(const struct recording *recording, struct symbols *symbols)
{
    static const Dwfl_Callbacks callbacks = {.find_elf = dwfl_build_id_find_elf,
                                             .find_debuginfo = dwfl_standard_find_debuginfo};
    const struct notes *notes = &recording->notes;
    struct unwinder unwinder = {.notes = notes,
                                .symbols = symbols,
                                .pc = notes->crash.pc,
                                .stack_pointer = notes->crash.stack_pointer};

    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        if (recording->architecture != NULL &&
            strcmp(recording->architecture, architectures[i].name) == 0)
            unwinder.architecture = &architectures[i];
    }
    if (unwinder.architecture == NULL)
        return unwinder.stack;
    unwinder.session = require_memory(dwfl_begin(&callbacks));
    unwinder.is_reported = allocate(notes->modules.count, sizeof(bool));
    unwind(&unwinder);
    dwfl_end(unwinder.session);
    id_map_free(&unwinder.word_by_place);
    free(unwinder.is_reported);
    return unwinder.stack;
}
