#include "host/symbols/code_flow.h"

#include "host/symbols/x86_code.h"
#include "host/util/id_map.h"

#define WALKED_INSTRUCTIONS_MAX 1024u
#define SWEPT_INSTRUCTIONS_MAX 16384u
#define SWEPT_FUNCTIONS_MAX 32u

enum visit {
    ON_PATH,
    LEFT
};

struct walk {
    const struct unwind_source *source;
    uint64_t start;
    bool passes_calls;
    struct id_map visit_by_address;
};

/* Depth first, so that a place which is met again while on the path closes a loop. */
static unsigned walk_from(struct walk *walk, uint64_t address) /* NOLINT(misc-no-recursion) */
{
    uint32_t visit = id_map_get(&walk->visit_by_address, address);

    if (visit != NO_INDEX)
        return visit == ON_PATH ? REACH_LOOP : 0;
    if (walk->visit_by_address.count == WALKED_INSTRUCTIONS_MAX)
        return REACH_UNKNOWN;

    struct instruction step = x86_decode(walk->source, address);
    enum flow flow = step.flow;
    unsigned reach = flow == FLOW_RETURN                             ? REACH_RETURN
                     : flow == FLOW_SYSTEM_CALL                      ? REACH_LOOP
                     : flow == FLOW_STACK_SWITCH                     ? REACH_STACK_SWITCH
                     : flow == FLOW_JUMP && step.target == 0         ? REACH_UNKNOWN
                     : flow == FLOW_CALL && step.next == walk->start ? REACH_SAME_CALL
                                                                     : 0;

    id_map_put(&walk->visit_by_address, address, ON_PATH);
    if (flow == FLOW_NEXT || flow == FLOW_BRANCH || flow == FLOW_SYSTEM_CALL ||
        (flow == FLOW_CALL && walk->passes_calls))
        reach |= walk_from(walk, step.next);
    if ((flow == FLOW_BRANCH || flow == FLOW_JUMP) && step.target != 0) {
        reach |= walk_from(walk, x86_skip_stub(walk->source, step.target));
        if (function_at(walk->source, step.target) != function_at(walk->source, address))
            reach |= REACH_RETURN;
    }
    id_map_put(&walk->visit_by_address, address, LEFT);
    return reach;
}

unsigned find_reach(const struct unwind_source *source, uint64_t address, bool passes_calls)
{
    struct walk walk = {.source = source, .start = address, .passes_calls = passes_calls};
    unsigned reach = walk_from(&walk, address);

    id_map_free(&walk.visit_by_address);
    return reach;
}

uint64_t function_at(const struct unwind_source *source, uint64_t address)
{
    struct code_place place = source->locate(source->context, address);
    uint64_t start;

    return place.file != NULL && elf_file_function_start(place.file, address - place.bias, &start)
               ? start + place.bias
               : 0;
}

/* A jump can be a tail call only once its function has given up its frame. */
static bool is_frameless(const struct unwind_source *source, uint64_t address, uint64_t slot)
{
    unsigned stack_register = source->machine->stack_register;
    struct registers frame = {.pc = address};
    struct registers caller;

    set_register(&frame, stack_register, slot);
    return step_by_rule(source, &frame, &caller) == STEP_TO_CALLER &&
           caller.values[stack_register] == slot + 8;
}

/* Reads functions from start to end, since a walk would miss the cases of a switch statement. */
enum link find_link(const struct unwind_source *source, uint64_t target, uint64_t function,
                    uint64_t slot)
{
    uint64_t reached[SWEPT_FUNCTIONS_MAX] = {function_at(source, target)};
    size_t count = 1;
    size_t budget = SWEPT_INSTRUCTIONS_MAX;
    enum link link = LINK_NONE;

    if (reached[0] == 0)
        return LINK_POSSIBLE;
    if (reached[0] == function)
        return LINK_DIRECT;
    for (size_t i = 0; i < count; i++) {
        struct instruction step;

        for (uint64_t at = reached[i]; budget > 0 && function_at(source, at) == reached[i];
             at = step.next, budget--) {
            step = x86_decode(source, at);
            if (step.flow != FLOW_JUMP && step.flow != FLOW_BRANCH)
                continue;
            if (step.target == 0) {
                link = is_frameless(source, at, slot) ? LINK_POSSIBLE : link;
                continue;
            }

            uint64_t other = function_at(source, x86_skip_stub(source, step.target));
            size_t known = 0;

            if (other == function)
                return LINK_DIRECT;
            while (known < count && reached[known] != other)
                known++;
            if (other != 0 && known == count && count < SWEPT_FUNCTIONS_MAX)
                reached[count++] = other;
        }
    }
    return link;
}
