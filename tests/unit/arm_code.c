/* The encodings are those that the GNU assembler gives. */
#include "host/symbols/arm_code.h"
#include "suites.h"

#define AT 0x10000u

static void assert_call(enum arm_instruction_set set, uint32_t code, uint64_t next, uint64_t target)
{
    const uint8_t bytes[] = {(uint8_t)code, (uint8_t)(code >> 8), (uint8_t)(code >> 16),
                             (uint8_t)(code >> 24)};
    struct instruction step = arm_decode(set, bytes, AT);

    assert_int_equal(step.flow == FLOW_CALL ? step.next : 0, next);
    assert_int_equal(step.flow == FLOW_CALL ? step.target : 0, target);
}

static void calls_are_told_from_jumps(void **state)
{
    (void)state;
    assert_call(ARM_AARCH64, 0x97fffffe, AT + 4, AT - 8); /* bl .-8 */
    assert_call(ARM_AARCH64, 0xd63f0060, AT + 4, 0);      /* blr x3 */
    assert_call(ARM_AARCH64, 0x17fffffe, 0, 0);           /* b .-8 */
    assert_call(ARM_AARCH64, 0xffffffff, 0, 0);
    assert_call(ARM_THUMB, 0xfffaf7ff, AT + 4, AT - 8); /* bl .-8 */
    assert_call(ARM_THUMB, 0x4798, AT + 2, 0);          /* blx r3 */
    assert_call(ARM_THUMB, 0x4718, 0, 0);               /* bx r3 */
}

int test_arm_code(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(calls_are_told_from_jumps)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
