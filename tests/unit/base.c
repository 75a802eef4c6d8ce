#include "core/base/cursor.h"
#include "core/base/parallel.h"
#include "core/base/pattern.h"
#include "core/base/strpool.h"
#include "core/base/utf8.h"
#include "core/base/worker.h"
#include "tests/support/unit.h"

#include <locale.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

TEST(a_failed_read_stays_failed) {
    Cursor cursor = cursor_make("\x01\x02\x03\x04\x05", 5);
    assert_int_equal(cursor_u16(&cursor), 0x0201);
    cursor.big_endian = true;
    assert_int_equal(cursor_u16(&cursor), 0x0304);
    assert_int_equal(cursor_u32(&cursor), 0);
    cursor_seek(&cursor, 0);
    assert_int_equal(cursor_u8(&cursor), 0);
    assert_true(cursor.failed);
}

TEST(a_count_is_checked_without_overflow) {
    Cursor cursor = cursor_make("12345678", 8);
    assert_true(cursor_holds(&cursor, 2, 4));
    assert_true(cursor_at(&cursor, UINT64_MAX, 2).failed);
    assert_false(cursor_holds(&cursor, (uint64_t)1 << 62, 4));
}

// The examples of the DWARF standard.
TEST(leb128_is_read) {
    Cursor cursor = cursor_make("\xb9\x64\x80\x7f\xff\x00\x80", 7);
    assert_int_equal(cursor_uleb(&cursor), 12857);
    assert_true(cursor_sleb(&cursor) == -128);
    assert_int_equal(cursor_sleb(&cursor), 127);
    cursor_uleb(&cursor);
    assert_true(cursor.failed);
}

TEST(numbers_must_be_whole_and_fit) {
    uint64_t value = 0;
    double number = 0;
    assert_true(str_to_u64(STR("18446744073709551615"), 10, &value) && value == UINT64_MAX);
    assert_false(str_to_u64(STR("18446744073709551616"), 10, &value));
    assert_false(str_to_u64(STR("1f"), 10, &value));
    assert_true(str_to_double(STR("-2.5e2"), &number) && number == -250);
    assert_false(str_to_double(STR("nan"), &number) || str_to_double(STR("1e999"), &number) ||
                 str_to_double(STR(""), &number));
}

TEST(a_shell_word_is_one_word) {
    StrBuf text = {0};
    strbuf_add_shell_word(&text, "/usr/lib/a.so");
    strbuf_add_shell_word(&text, "it's $(x)");
    assert_string_equal(strbuf_text(&text), "/usr/lib/a.so'it'\\''s $(x)'");
    strbuf_free(&text);
}

TEST(tables_keep_their_keys_as_they_grow) {
    StrPool pool = {0};
    IdMap map = {0};
    for (int round = 0; round < 2; round++) {
        for (uint32_t i = 0; i < 5000; i++) {
            char text[32];
            snprintf(text, sizeof text, "%0*u", (int)(i % 20), i);
            assert_int_equal(strpool_add(&pool, str_from(text)), i + 1);
            assert_int_equal(idmap_intern(&map, (uint64_t)i << 40, round ? 0 : i), i);
        }
    }
    assert_int_equal(strpool_find(&pool, STR("absent")), NO_ID);
    assert_int_equal(idmap_get(&map, 1), NO_ID);
    strpool_free(&pool);
    idmap_free(&map);
}

TEST(control_codes_become_inert) {
    StrBuf text = {0};
    utf8_add_inert(&text, STR("a\x1b[2J\xc2\x9b\xff\xc0\xaf\xed\xa0\x80\x7f\xe2\x80\xa8z"), false);
    assert_string_equal(strbuf_text(&text), "a?[2J?????????z");
    strbuf_free(&text);
}

TEST(width_is_counted_in_columns) {
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        skip();
    Str text = STR("e\xcc\x81日本x");
    assert_int_equal(utf8_width(text), 6);
    assert_true(str_is(utf8_head(text, 4), "e\xcc\x81日"));
    assert_true(str_is(utf8_tail(text, 4), "本x"));
}

TEST(wrapping_prefers_spaces) {
    Str text = STR("one two three\nabcdefghij");
    const char *const lines[] = {"one two", "three", "abcdefg", "hij"};
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        assert_true(str_is(utf8_wrap(&text, 7), lines[i]));
    assert_int_equal(text.len, 0);
}

static bool matches(const char *expression, const char *text) {
    Error error;
    Pattern *pattern = pattern_compile(expression, &error);
    assert_non_null(pattern);
    bool found = pattern_matches(pattern, text);
    pattern_free(pattern);
    return found;
}

TEST(patterns_are_smart_case) {
    assert_true(matches("fib", "a::FIB") && matches("sh.*go", "Shape::Go") && matches("\\d+$", "f12"));
    assert_true(matches("{{closure}}", "main::{{closure}}") && matches("^a{2}$", "aa"));
    assert_false(matches("FIB", "a::fib") || matches("Sh.*go", "shape::go"));
    Error error;
    assert_null(pattern_compile("(open", &error));
    assert_null(pattern_compile("(a{999}){999}", &error));
}

static void count_visit(void *context, size_t index, size_t thread) {
    ((size_t *)context)[index] += thread < parallel_threads();
}

TEST(every_piece_of_work_is_done_once) {
    size_t visits[1000] = {0};
    parallel_for(COUNT_OF(visits), count_visit, visits);
    for (size_t i = 0; i < COUNT_OF(visits); i++)
        assert_int_equal(visits[i], 1);
}

typedef struct {
    bool waits;
    atomic_bool started, discarded;
} Errand;

static void run_errand(void *data, Progress *progress) {
    Errand *errand = data;
    errand->started = true;
    while (errand->waits && !progress_cancelled(progress))
        sched_yield();
}

static void discard_errand(void *data) {
    ((Errand *)data)->discarded = true;
}

TEST(the_newest_job_wins) {
    int wake[2];
    assert_int_equal(pipe(wake), 0);
    Worker *worker = worker_new(wake[1]);
    Errand old = {.waits = true}, new = {0};
    worker_submit(worker, (Job){run_errand, discard_errand, &old});
    while (!old.started)
        sched_yield();
    worker_submit(worker, (Job){run_errand, discard_errand, &new});
    assert_int_equal(read(wake[0], &(char){0}, 1), 1);
    assert_ptr_equal(worker_collect(worker), &new);
    assert_true(old.discarded && !new.discarded && !worker_busy(worker));
    worker_free(worker);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_read_stays_failed),
        cmocka_unit_test(a_count_is_checked_without_overflow),
        cmocka_unit_test(leb128_is_read),
        cmocka_unit_test(numbers_must_be_whole_and_fit),
        cmocka_unit_test(a_shell_word_is_one_word),
        cmocka_unit_test(tables_keep_their_keys_as_they_grow),
        cmocka_unit_test(control_codes_become_inert),
        cmocka_unit_test(width_is_counted_in_columns),
        cmocka_unit_test(wrapping_prefers_spaces),
        cmocka_unit_test(patterns_are_smart_case),
        cmocka_unit_test(every_piece_of_work_is_done_once),
        cmocka_unit_test(the_newest_job_wins),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
