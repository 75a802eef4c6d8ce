#include "loaders/formats/etw/xpress.h"
#include "tests/support/unit.h"

static bool unpack(Str packed, uint8_t *out, size_t size) {
    return xpress_unpack(cursor_make(packed.ptr, packed.len), out, size);
}

TEST(literals_are_copied) {
    uint8_t out[26];
    assert_true(unpack(STR("\x3f\0\0\0abcdefghijklmnopqrstuvwxyz"), out, sizeof out));
    assert_memory_equal(out, "abcdefghijklmnopqrstuvwxyz", sizeof out);
}

TEST(a_long_match_repeats_its_own_output) {
    uint8_t out[300];
    assert_true(unpack(STR("\xff\xff\xff\x1f\x61\x62\x63\x17\x00\x0f\xff\x26\x01"), out, sizeof out));
    for (size_t i = 0; i < sizeof out; i++)
        assert_int_equal(out[i], "abc"[i % 3]);
}

TEST(two_matches_share_a_byte_of_length) {
    uint8_t out[1 + 11 + 1 + 12];
    assert_true(unpack(STR("\0\0\0\x50x\x07\0\x21y\x07\0"), out, sizeof out));
    assert_memory_equal(out, "xxxxxxxxxxxxyyyyyyyyyyyyy", sizeof out);
}

TEST(damage_is_refused) {
    uint8_t out[3];
    assert_false(unpack(STR("\0\0\0\x80\0\0"), out, sizeof out));  // A match before the start,
    assert_false(unpack(STR("\0\0\0\x40x\0\0"), out, sizeof out)); // one past the end,
    assert_false(unpack(STR("\0\0\0\0xy"), out, sizeof out));      // and too little input.
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(literals_are_copied),
        cmocka_unit_test(a_long_match_repeats_its_own_output),
        cmocka_unit_test(two_matches_share_a_byte_of_length),
        cmocka_unit_test(damage_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
