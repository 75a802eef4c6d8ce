#include "core/base/cursor.h"
#include "core/base/fatal.h"
#include "core/base/pattern.h"
#include "core/base/process.h"
#include "core/base/strpool.h"
#include "core/base/thread.h"
#include "core/base/utf8.h"
#include "core/base/worker.h"
#include "core/model/runtime.h"
#include "tests/support/unit.h"

#include <errno.h>
#include <locale.h>
#include <regex.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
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
}

// The C library is the judge of what a POSIX expression means.
TEST(patterns_mean_what_posix_says) {
    static const char *const expressions[] = {
        "\\<main\\>", "char**",          "ab+?c",     "a*+a",   "f)",        "[^\\]+$", "[\\]b",
        "[]a]b",      "[[:digit:]:]{2}", "[.x.]",     "[:a:]b", "src\\test", "(a)\\11", "^(a|b)c?$",
        "\\w\\s\\S",  "c++++",           "\\bint\\b", "^a.b$",  "[a\\.]b",   "(a+)+$"};
    static const char *const texts[] = {"main",
                                        "a::main(int)",
                                        "domain",
                                        "f(char**)",
                                        "cha",
                                        "ac",
                                        "aa",
                                        "aa1",
                                        "g(f)",
                                        "a\\",
                                        "a\\b",
                                        "]b",
                                        "1:",
                                        "srctest",
                                        "bc",
                                        "a b",
                                        "a\nb",
                                        "x",
                                        "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"};
    for (size_t e = 0; e < COUNT_OF(expressions); e++) {
        regex_t posix;
        assert_int_equal(regcomp(&posix, expressions[e], REG_EXTENDED | REG_NOSUB), 0);
        for (size_t t = 0; t < COUNT_OF(texts); t++)
            if (matches(expressions[e], texts[t]) != (regexec(&posix, texts[t], 0, NULL, 0) == 0))
                fail_msg("%s on %s", expressions[e], texts[t]);
        regfree(&posix);
    }
}

TEST(patterns_know_perls_classes_and_groups) {
    assert_true(matches("foo[\\d]", "foo1") && matches("^[\\w:]+$", "a::b") && matches("^(?!std)", "main"));
    assert_false(matches("foo[\\d]", "food") || matches("^(?!std)", "std::sort") ||
                 matches("[0-9a-f]{16}.{2,200}", "f"));
    assert_true(matches("(|)(\\1\\1)*", "main") && matches("c++++++++++++++++++++++++", "cc"));
}

TEST(a_pattern_that_runs_past_its_limits_says_so) {
    Error error;
    Pattern *pattern = pattern_compile("^(a+)+\\1$", &error);
    assert_true(pattern_matches(pattern, "aaaa") && pattern_check(pattern, &error));
    assert_false(pattern_matches(pattern, "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa!"));
    assert_false(pattern_check(pattern, &error));
    pattern_free(pattern);
}

TEST(a_child_gets_its_environment_and_gives_its_streams_and_status) {
    const char *arguments[] = {"sh", "-c", "echo \"$A.$HOME\"; pwd >&2; exit 3", NULL};
    ProcessPlan plan = {
        .arguments = arguments, .environment = (const char *[]){"A=b c", "HOME", NULL}, .directory = "/"};
    StrBuf output = {0}, errors = {0};
    assert_int_equal(process_exit_status(process_run(&plan, &output, &errors, NULL)), 3);
    assert_string_equal(strbuf_text(&output), "b c.\n");
    assert_string_equal(strbuf_text(&errors), "/\n");
    strbuf_free(&output);
    strbuf_free(&errors);
}

TEST(a_child_that_cannot_run_or_is_cancelled_says_why) {
    ProcessPlan absent = {.arguments = (const char *[]){"/no/such/program", NULL}};
    assert_true(process_run(&absent, NULL, NULL, NULL) == -1 && errno == ENOENT);
    Progress progress = {.cancelled = true};
    ProcessPlan slow = {.arguments = (const char *[]){"sleep", "1000", NULL}, .own_session = true};
    assert_true(process_run(&slow, NULL, NULL, &progress) == -1 && errno == ECANCELED);
}

static int cleanup_witness;

static void note_cleanup(void) {
    (void)!write(cleanup_witness, "c", 1);
}

static void *overflow_stack(void *previous) {
    volatile char frame[1024] = {1};
    return frame[0] && overflow_stack((void *)frame) ? previous : NULL;
}

TEST(cleanups_run_after_a_stack_overflow_on_any_thread) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    pid_t child = fork();
    if (child == 0) {
        cleanup_witness = ends[1];
        setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
        fatal_catch_signals();
        fatal_on_exit(note_cleanup);
        pthread_t thread;
        if (thread_start(&thread, overflow_stack, NULL))
            pthread_join(thread, NULL);
        _exit(0);
    }
    close(ends[1]);
    char witness = 0;
    assert_int_equal(read(ends[0], &witness, 1), 1);
    close(ends[0]);
    int status;
    waitpid(child, &status, 0);
    assert_int_equal(process_exit_status(status), 128 + SIGSEGV);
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

// The caller may take the last piece while a helper is still deciding to join.
TEST(many_short_calls_all_end) {
    size_t visits[3] = {0};
    for (int call = 0; call < 100000; call++)
        parallel_for(COUNT_OF(visits), count_visit, visits);
    assert_int_equal(visits[0] + visits[1] + visits[2], 300000);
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

static const MatchRule RULES[] = {
    {0, MATCH_WHOLE, 1, WORDS("read", "write")},
    {1, MATCH_END, 2, WORDS(".ko")},
    {0, MATCH_ANYWHERE, 3, WORDS("::lock")},
    {0, MATCH_START, 4, WORDS("re", "std::")},
};

static unsigned verdict_on(const char *name, const char *module) {
    static MatchTable table = {.rules = RULES, .count = COUNT_OF(RULES)};
    return match_verdict(&table, (Str[]){str_from(name), str_from(module)}, 2, 9);
}

TEST(the_first_rule_that_matches_its_field_decides) {
    assert_int_equal(verdict_on("read", "ext4.ko"), 1);
    assert_int_equal(verdict_on("readv", "ext4.ko"), 2);
    assert_int_equal(verdict_on("std::mutex::lock", NULL), 3);
    assert_int_equal(verdict_on("readv", "ext4.ko.xz"), 4);
    assert_int_equal(verdict_on("a.ko", "read"), 9);
    assert_int_equal(verdict_on("r", ""), 9);
}

TEST(a_runtime_is_known_by_its_whole_name_less_a_version) {
    for (Words name = WORDS("python", "python3", "python3.13t", "libpython3.12.so.1.0", "python312.dll"); *name; name++)
        assert_ptr_equal(runtime_of_module(str_from(*name)), &RUNTIMES[RUNTIME_PYTHON]);
    for (Words name = WORDS("node-20", "libnode.so.108", "node /srv/app.js"); *name; name++)
        assert_ptr_equal(runtime_of_module(str_from(*name)), &RUNTIMES[RUNTIME_NODE]);
    for (Words name = WORDS("node_exporter", "node2vec", "node.js", "java.c", "bundle", "", "3"); *name; name++)
        assert_null(runtime_of_module(str_from(*name)));
    assert_int_equal(runtime_version(STR("libpython3.9.so.1.0")), 309);
    assert_int_equal(runtime_version(STR("libpython3.so")), 0);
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
        cmocka_unit_test(patterns_mean_what_posix_says),
        cmocka_unit_test(patterns_know_perls_classes_and_groups),
        cmocka_unit_test(a_pattern_that_runs_past_its_limits_says_so),
        cmocka_unit_test(a_child_gets_its_environment_and_gives_its_streams_and_status),
        cmocka_unit_test(a_child_that_cannot_run_or_is_cancelled_says_why),
        cmocka_unit_test(cleanups_run_after_a_stack_overflow_on_any_thread),
        cmocka_unit_test(every_piece_of_work_is_done_once),
        cmocka_unit_test(many_short_calls_all_end),
        cmocka_unit_test(the_newest_job_wins),
        cmocka_unit_test(the_first_rule_that_matches_its_field_decides),
        cmocka_unit_test(a_runtime_is_known_by_its_whole_name_less_a_version),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
