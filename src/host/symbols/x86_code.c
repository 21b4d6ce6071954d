#include "host/symbols/x86_code.h"

#include <string.h>

#define INSTRUCTION_BYTES_MAX 15u
#define DIRECT_CALL_BYTES 5u
#define POINTER_CALL_BYTES_MAX 7u

/* An opcode of map 1, which follows the byte 0x0f, is numbered from here. */
#define MAP_1 0x100u

/*
 * What follows each opcode of maps 0 and 1:
 *   .  nothing            m  a ModRM operand     p  it is a prefix     x  it is invalid
 *   b  1 byte             B  ModRM and 1 byte    w  2 bytes            e  3 bytes
 *   z  2 or 4 bytes       Z  ModRM and those     v  2, 4 or 8 bytes    o  8 bytes
 */
static const char forms[] = "mmmmbzxxmmmmbzxxmmmmbzxxmmmmbzxxmmmmbzpxmmmmbzpxmmmmbzpxmmmmbzpx"
                            "pppppppppppppppp................xxxmppppzZbB....bbbbbbbbbbbbbbbb"
                            "BZxBmmmmmmmmmmmm..........x.....oooo....bz......bbbbbbbbvvvvvvvv"
                            "BBw.xxBZe.w.xbxxmmmmxxx.mmmmmmmmbbbbbbbbzzxb....pxppx.BZ......mm"
                            "mmmmx.....xxxm.Bmmmmmmmmmmmmmmmmmmmmxxxxmmmmmmmm......x.xxxxxxxx"
                            "mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmBBBBmmm.mmxxmmmm"
                            "zzzzzzzzzzzzzzzzmmmmmmmmmmmmmmmm...mBmxx...mBmmmmmmmmmmmmxBmmmmm"
                            "mmBmBBBm........mmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmmx";

struct parts {
    /* 256 times its map, plus its last byte. */
    unsigned opcode;
    uint8_t rex;
    bool has_short_operand;
    uint8_t modrm;
    size_t size;
};

static void take_opcode(const uint8_t *code, struct parts *parts)
{
    size_t at = 0;
    unsigned map = 0;

    for (; at < INSTRUCTION_BYTES_MAX && forms[code[at]] == 'p'; at++) {
        parts->has_short_operand |= code[at] == 0x66;
        parts->rex = code[at] >> 4 == 4 ? code[at] : 0;
    }
    if (code[at] == 0x0f) {
        map = code[at + 1] == 0x38 ? 2 : code[at + 1] == 0x3a ? 3 : 1;
        at += map == 1 ? 1 : 2;
    } else if (code[at] == 0xc5) {
        /* This and the next two are the prefixes of vector instructions. */
        map = 1;
        at += 2;
    } else if (code[at] == 0xc4 || code[at] == 0x62) {
        map = code[at + 1] & 7u;
        at += code[at] == 0xc4 ? 3 : 4;
    }
    parts->opcode = map << 8 | code[at];
    parts->size = at + 1;
}

static size_t modrm_size(const uint8_t *code)
{
    unsigned mode = code[0] >> 6;
    bool has_index = mode != 3 && (code[0] & 7) == 4;
    unsigned base = code[has_index] & 7;

    return 1u + has_index + (mode == 1 ? 1 : mode == 2 || (mode == 0 && base == 5) ? 4 : 0);
}

static size_t immediate_size(const struct parts *parts, int form)
{
    bool is_wide = (parts->rex & 8) != 0;
    size_t full = parts->has_short_operand && !is_wide ? 2 : 4;

    /* Of the instructions that share these opcodes, only "test" has one. */
    if ((parts->opcode == 0xf6 || parts->opcode == 0xf7) && (parts->modrm >> 3 & 7) > 1)
        return 0;
    switch (form) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'z':
    case 'Z':
        return full;
    case 'v':
        return is_wide ? 8 : full;
    case 'o':
        return 8;
    default:
        return 0;
    }
}

/* Those of the first three arguments: rdi, rsi and rdx. */
static bool is_argument_register(unsigned number)
{
    return number == 7 || number == 6 || number == 2;
}

static enum flow flow_of(const struct parts *parts)
{
    unsigned opcode = parts->opcode;
    unsigned middle = parts->modrm >> 3 & 7;
    unsigned low = parts->modrm & 7;

    if (opcode >> 4 == 0x7 || opcode >> 4 == 0x18 || (opcode >= 0xe0 && opcode <= 0xe3))
        return FLOW_BRANCH;
    if (opcode == 0xe9 || opcode == 0xeb || (opcode == 0xff && middle == 4))
        return FLOW_JUMP;
    if (opcode == 0xe8 || (opcode == 0xff && middle == 2))
        return FLOW_CALL;
    if (opcode == 0xc2 || opcode == 0xc3)
        return FLOW_RETURN;
    if (opcode == MAP_1 + 0x05)
        return FLOW_SYSTEM_CALL;
    /* The two encodings of a move to rsp. */
    if (parts->rex == 0x48 &&
        ((opcode == 0x89 && (parts->modrm & 0xc7) == 0xc4 && is_argument_register(middle)) ||
         (opcode == 0x8b && middle == 4 && is_argument_register(low))))
        return FLOW_STACK_SWITCH;
    return FLOW_NEXT;
}

struct instruction x86_decode(const struct unwind_source *source, uint64_t address)
{
    /* The zeros after it keep a row of prefixes from leading out of the array. */
    uint8_t code[3 * INSTRUCTION_BYTES_MAX] = {0};
    struct parts parts = {0};

    if (!source->read_code(source->context, address, code, INSTRUCTION_BYTES_MAX))
        return (struct instruction){.flow = FLOW_END, .next = address + 1};
    take_opcode(code, &parts);

    int form = parts.opcode < 2 * MAP_1 ? forms[parts.opcode] : parts.opcode >> 8 == 3 ? 'B' : 'm';

    if (form == 'm' || form == 'B' || form == 'Z') {
        parts.modrm = code[parts.size];
        parts.size += modrm_size(code + parts.size);
    }
    parts.size += immediate_size(&parts, form);

    struct instruction found = {form == 'x' ? FLOW_END : flow_of(&parts), address + parts.size, 0,
                                0};
    int32_t distance = (int32_t)(code[parts.size - 1] ^ 0x80) - 0x80;

    if (found.flow != FLOW_BRANCH && found.flow != FLOW_JUMP && found.flow != FLOW_CALL)
        return found;
    if (form != 'b' && parts.size > sizeof distance)
        memcpy(&distance, code + parts.size - sizeof distance, sizeof distance);
    if (form != 'm')
        found.target = found.next + (uint64_t)(int64_t)distance;
    else if ((parts.modrm & 0xc7) == 5)
        found.pointer = found.next + (uint64_t)(int64_t)distance;
    return found;
}

uint64_t x86_skip_stub(const struct unwind_source *source, uint64_t address)
{
    static const uint8_t endbr64[] = {0xf3, 0x0f, 0x1e, 0xfa};
    uint8_t code[sizeof endbr64];
    bool is_marked = source->read_code(source->context, address, code, sizeof code) &&
                     memcmp(code, endbr64, sizeof code) == 0;
    struct instruction first = x86_decode(source, address + (is_marked ? sizeof code : 0));
    uint64_t target;

    return first.flow == FLOW_JUMP && first.pointer != 0 &&
                   source->read_code(source->context, first.pointer, &target, sizeof target)
               ? target
               : address;
}

/* The value of a pointer that cannot change, by which some code calls other files. Else 0. */
static uint64_t constant_target(const struct unwind_source *source, struct instruction call)
{
    struct code_place place = source->locate(source->context, call.next - 1);
    uint64_t target;

    return call.pointer != 0 && place.file != NULL &&
                   elf_file_is_relro(place.file, call.pointer - place.bias) &&
                   source->read_code(source->context, call.pointer, &target, sizeof target)
               ? target
               : 0;
}

bool x86_call_before(const struct unwind_source *source, uint64_t address, uint64_t *target)
{
    struct instruction call = x86_decode(source, address - DIRECT_CALL_BYTES);

    if (call.flow == FLOW_CALL && call.next == address && call.target != 0 &&
        source->locate(source->context, call.target).is_code) {
        *target = x86_skip_stub(source, call.target);
        return true;
    }
    for (size_t size = 2; size <= POINTER_CALL_BYTES_MAX; size++) {
        call = x86_decode(source, address - size);
        if (call.flow == FLOW_CALL && call.next == address && call.target == 0) {
            *target = constant_target(source, call);
            return true;
        }
    }
    return false;
}
