#include "loaders/input/numbers.h"
#include "tests/support/unit.h"

static void expect(NumberStyle style, const char *text, bool whole, NumberStatus status, double expected) {
    double value = 0;
    assert_int_equal(number_parse(&style, str_from(text), whole, &value), status);
    assert_true(value == expected);
}

TEST(reads_what_has_one_meaning_in_any_locale) {
    static const char *const texts[] = {"1234567.5",   "1234567,5",   "1,234,567.5", "1.234.567,5", "1 234 567,5",
                                        "1'234'567.5", "12,34,567.5", "1,2345675E6", "+1234567.5 %"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        expect((NumberStyle){0}, texts[i], false, NUMBER_OK, 1234567.5);
    expect((NumberStyle){0}, "0,125", false, NUMBER_OK, 0.125);
    expect((NumberStyle){0}, "6.", false, NUMBER_OK, 6);
}

TEST(refuses_what_is_no_weight) {
    static const char *const texts[] = {"",     ".",     "-1",     "nan",       "inf", "1e999",
                                        "0x10", "1,2,3", "12V.43", "1.234,5.6", "1e"};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        expect((NumberStyle){0}, texts[i], false, NUMBER_BAD, 0);
}

TEST(a_lone_mark_needs_evidence) {
    expect((NumberStyle){0}, "1,250", false, NUMBER_AMBIGUOUS, 0);
    expect((NumberStyle){0}, "1.250", true, NUMBER_OK, 1250);
    expect((NumberStyle){.usual = '.'}, "1.250", false, NUMBER_ASSUMED, 1.25);
    NumberStyle german = {.usual = '.'};
    number_observe(&german, STR("5.909"), true);
    expect(german, "1.250", false, NUMBER_OK, 1250);
    expect(german, "1,250", false, NUMBER_OK, 1.25);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_what_has_one_meaning_in_any_locale),
                                       cmocka_unit_test(refuses_what_is_no_weight),
                                       cmocka_unit_test(a_lone_mark_needs_evidence)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
