/* Tells V8's version, and reads what its file says of its objects. */
#include "host/symbols/v8/v8.h"

/* Node 18 has V8 10.2, and Node 24 has 13.6. */
#define FIRST_MAJOR 10u
#define LAST_MAJOR 13u

#define MAJOR_SYMBOL "_ZN2v88internal7Version6major_E"
#define WORD_SIZE_SYMBOL "v8dbg_TaggedSize"

/* A variable of V8's, and the room for its value. One that is not there leaves that as it is. */
struct variable {
    const char *name;
    void *value;
    size_t room;
};

/* The two tables come first, and the group after them. */
enum {
    BYTECODE_SIZES,
    OPERAND_COUNTS,
    ISOLATE_GROUP
};

#define VARIABLE(name, field)                                                                      \
    {                                                                                              \
        name, &(field), sizeof(field)                                                              \
    }
#define TYPE(name, kind) VARIABLE("v8dbg_type_" name "_TYPE", symbols->types[kind])

bool find_v8(struct elf_file *file, struct v8_symbols *symbols)
{
    uint32_t major = 0;
    uint32_t word_size = 0;
    uint32_t wrapper_type = 0;
    const struct variable variables[] = {
        VARIABLE("_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
                 symbols->bytecode_sizes),
        VARIABLE("_ZZN2v88internal29TranslationOpcodeOperandCountENS0_17TranslationOpcodeEE6counts",
                 symbols->operand_counts),
        {"_ZN2v88internal12IsolateGroup22default_isolate_group_E", NULL, 0},
        VARIABLE(MAJOR_SYMBOL, major),
        VARIABLE(WORD_SIZE_SYMBOL, word_size),
        VARIABLE("v8dbg_type_BytecodeWrapper__BYTECODE_WRAPPER_TYPE", wrapper_type),
        TYPE("JSFunction__JS_FUNCTION", V8_FUNCTION),
        TYPE("SharedFunctionInfo__SHARED_FUNCTION_INFO", V8_FUNCTION_INFO),
        TYPE("Script__SCRIPT", V8_SCRIPT),
        TYPE("ScopeInfo__SCOPE_INFO", V8_SCOPE_INFO),
        TYPE("BytecodeArray__BYTECODE_ARRAY", V8_BYTECODE),
        TYPE("Code__CODE", V8_CODE),
        TYPE("InstructionStream__INSTRUCTION_STREAM", V8_INSTRUCTIONS),
        TYPE("ByteArray__BYTE_ARRAY", V8_BYTES),
        TYPE("TrustedByteArray__TRUSTED_BYTE_ARRAY", V8_TRUSTED_BYTES),
        TYPE("FixedArray__FIXED_ARRAY", V8_ARRAY),
        TYPE("ProtectedFixedArray__PROTECTED_FIXED_ARRAY", V8_PROTECTED_ARRAY),
        TYPE("TrustedFixedArray__TRUSTED_FIXED_ARRAY", V8_TRUSTED_ARRAY),
        VARIABLE("v8dbg_FirstContextType", symbols->types[V8_CONTEXT]),
        VARIABLE("v8dbg_LastContextType", symbols->last_context),
        VARIABLE("v8dbg_class_BytecodeArray__data__uintptr_t", symbols->bytecode_header),
        VARIABLE("v8dbg_scopeinfo_idx_first_vars", symbols->first_scope_variable),
        VARIABLE("v8dbg_class_Code__instruction_size__int", symbols->size_in_code),
        VARIABLE("v8dbg_DeoptimizationDataLiteralArrayIndex", symbols->literals_index),
        VARIABLE("v8dbg_DeoptimizationDataInliningPositionsIndex", symbols->inlinings_index),
    };
    const char *names[COUNT_OF(variables)];
    struct elf_symbol found[COUNT_OF(variables)] = {0};

    if (elf_file_export(file, MAJOR_SYMBOL).address == 0 &&
        elf_file_export(file, WORD_SIZE_SYMBOL).address == 0)
        return false;
    /* Older versions do not export these. */
    *symbols = (struct v8_symbols){.size_in_code = 56, .literals_index = 2, .inlinings_index = 7};
    for (size_t i = 0; i < COUNT_OF(variables); i++)
        names[i] = variables[i].name;
    /* A pass over Node's symbols takes milliseconds, and the first sample waits for it. */
    elf_file_symbols(file, names, COUNT_OF(names), found);
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        /* One that is zero may have no bytes in the file. */
        if (found[i].address == 0 || found[i].size > variables[i].room ||
            !elf_file_read(file, found[i].address, variables[i].value, found[i].size))
            found[i].size = 0;
    }
    symbols->is_known = major >= FIRST_MAJOR && major <= LAST_MAJOR && word_size == 8;
    symbols->positions_in_bytecode = wrapper_type != 0 ? 24 : 32;
    symbols->instructions_header = major == FIRST_MAJOR ? 128 : 32;
    symbols->count_in_safepoints = major == LAST_MAJOR ? 4 : 0;
    symbols->bytecode_count = (uint32_t)found[BYTECODE_SIZES].size / 3;
    symbols->opcode_count = (uint32_t)found[OPERAND_COUNTS].size / 4;
    symbols->isolate_group = found[ISOLATE_GROUP].address;
    return true;
}
