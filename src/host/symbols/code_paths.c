#include "host/symbols/code_paths.h"

#include "host/util/id_map.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#define INSTRUCTIONS_MAX 20000u

struct search {
    struct unwind_source source;
    size_t budget;
};

/* A place to go on from, and how many more calls may be entered. */
struct path {
    uint64_t address;
    uint32_t calls;
};

static bool read_code(void *file, uint64_t address, void *bytes, size_t size)
{
    return elf_file_read(file, address, bytes, size);
}

static struct code_place locate(void *file, uint64_t address)
{
    (void)address;
    return (struct code_place){true, file, 0};
}

struct unwind_source source_of_file(struct elf_file *file)
{
    const struct machine *machine = find_machine(elf_file_is_aarch64(file) ? "aarch64" : "x86_64");

    return (struct unwind_source){machine, NULL, locate, read_code, file};
}

static bool is_final_import(const char *name)
{
    static const char *const patterns[] = {"*exit",          "abort",        "err",
                                           "errx",           "*_fail",       "*longjmp*",
                                           "_Unwind_Resume", "__cxa_*throw", "*__throw_*"};

    for (size_t i = 0; name != NULL && i < COUNT_OF(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return strstr(name, "atexit") == NULL;
    }
    return false;
}

/* What follows a call that never returns is unrelated code, and would make false cycles. */
static bool may_return(struct search *search, struct instruction call)
{
    const struct unwind_source *source = &search->source;
    struct instruction step = {.next = call.target};

    if (call.target == 0)
        return call.pointer == 0 ||
               !is_final_import(elf_file_import_at(source->context, call.pointer));
    for (uint64_t function = function_at(source, call.target);
         search->budget > 0 && function_at(source, step.next) == function; search->budget--) {
        step = decode_instruction(source, step.next);
        /* This is the stub of an import. */
        if (step.flow == FLOW_JUMP && step.pointer != 0)
            return !is_final_import(elf_file_import_at(source->context, step.pointer));
        if (step.flow == FLOW_RETURN ||
            (step.flow == FLOW_JUMP && function_at(source, step.target) != function))
            return true;
    }
    return false;
}

bool can_reach(struct elf_file *file, uint64_t start, uint64_t goal, uint32_t calls)
{
    struct search *search = &(struct search){source_of_file(file), INSTRUCTIONS_MAX};
    LIST(struct path) queue = {0};
    struct id_map seen = {0};
    bool is_found = false;

    *LIST_ADD(queue) = (struct path){start, calls};
    for (size_t i = 0; i < queue.count; i++) {
        struct path path = queue.items[i];

        while (search->budget > 0 && !is_found && id_map_get(&seen, path.address) == NO_INDEX) {
            struct instruction step = decode_instruction(&search->source, path.address);
            bool is_call = step.flow == FLOW_CALL;

            search->budget--;
            id_map_put(&seen, path.address, 0);
            is_found = goal - path.address < step.next - path.address;
            if (step.target != 0 && path.calls >= is_call)
                *LIST_ADD(queue) = (struct path){step.target, path.calls - is_call};
            if (is_call ? !may_return(search, step)
                        : step.flow != FLOW_NEXT && step.flow != FLOW_BRANCH &&
                              step.flow != FLOW_SYSTEM_CALL)
                break;
            path.address = step.next;
        }
    }
    id_map_free(&seen);
    free(queue.items);
    return is_found;
}
