#include "loaders/binaries/unwind/expression.h"

#include "tests/support/unit.h"

#include <dwarf.h>

static Outcome evaluate(const Dwarf_Op *operations, size_t count, uint64_t instruction, uint64_t *result) {
    static const uint8_t bytes[16] = {[8] = 0x34, [9] = 0x12};
    StackCopy stack = {0x1000, cursor_make(bytes, sizeof bytes)};
    Registers registers = {0};
    registers_set(&registers, X86_RSP, 0x1000);
    registers_set(&registers, X86_RIP, instruction);
    return expression_evaluate((Expression){operations, count}, &registers, &stack, 0, result);
}

// From its eleventh byte on, a lazy PLT entry has pushed one word.
TEST(the_frame_of_a_plt_entry) {
    const Dwarf_Op plt[] = {{DW_OP_breg7, .number = 8}, {.atom = DW_OP_breg16}, {.atom = DW_OP_lit15},
                            {.atom = DW_OP_and},        {.atom = DW_OP_lit11},  {.atom = DW_OP_ge},
                            {.atom = DW_OP_lit3},       {.atom = DW_OP_shl},    {.atom = DW_OP_plus}};
    uint64_t frame;
    assert_int_equal(evaluate(plt, COUNT_OF(plt), 0x2036, &frame), OUTCOME_DONE);
    assert_int_equal(frame, 0x1008);
    assert_int_equal(evaluate(plt, COUNT_OF(plt), 0x203b, &frame), OUTCOME_DONE);
    assert_int_equal(frame, 0x1010);
}

TEST(memory_is_read_only_within_the_copy) {
    Dwarf_Op load[] = {{DW_OP_breg7, .number = 8}, {.atom = DW_OP_deref}};
    uint64_t value;
    assert_int_equal(evaluate(load, 2, 0, &value), OUTCOME_DONE);
    assert_int_equal(value, 0x1234);
    load[0].number = 9;
    assert_int_equal(evaluate(load, 2, 0, &value), OUTCOME_NOT_COPIED);
}

TEST(bad_expressions_fail) {
    const Dwarf_Op bad[] = {{DW_OP_skip, .number = (Dwarf_Word)-3}, {.atom = DW_OP_plus}, {.atom = DW_OP_breg3}};
    uint64_t value;
    for (size_t i = 0; i < COUNT_OF(bad); i++)
        assert_int_equal(evaluate(&bad[i], 1, 0, &value), OUTCOME_FAILED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_frame_of_a_plt_entry),
        cmocka_unit_test(memory_is_read_only_within_the_copy),
        cmocka_unit_test(bad_expressions_fail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
