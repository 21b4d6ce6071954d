#include "host/symbols/arm_code.h"
#include "host/symbols/x86_code.h"

struct instruction decode_instruction(const struct unwind_source *source, uint64_t address)
{
    return source->machine->link_register != 0 ? aarch64_decode(source, address)
                                               : x86_decode(source, address);
}

uint64_t skip_stub(const struct unwind_source *source, uint64_t address)
{
    struct instruction first = decode_instruction(source, address);
    uint64_t target;

    if (first.is_landing_pad)
        first = decode_instruction(source, first.next);
    return first.flow == FLOW_JUMP && first.pointer != 0 &&
                   source->read_code(source->context, first.pointer, &target, sizeof target)
               ? target
               : address;
}

uint64_t function_at(const struct unwind_source *source, uint64_t address)
{
    struct code_place place = source->locate(source->context, address);
    uint64_t start;

    return place.file != NULL && elf_file_function_start(place.file, address - place.bias, &start)
               ? start + place.bias
               : 0;
}
