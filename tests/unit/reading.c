// Names and numbers as they are shown.
#include "core/base/utf8.h"
#include "core/model/name_parts.h"
#include "core/model/names.h"
#include "core/model/units.h"
#include "tests/support/unit.h"

#include <locale.h>

static void assert_shortens(const char *name, size_t width, const char *expected) {
    StrBuf text = {0};
    name_shorten(&text, str_from(name), width, false);
    assert_string_equal(strbuf_text(&text), expected);
    strbuf_free(&text);
}

TEST(the_own_name_goes_last) {
    const char *name = "std::map<std::pair<int, std::string>, app::Rank<int> >::push_back(int const&) const";
    assert_shortens(name, 100, "std::map<std::pair<int, std::string>, app::Rank<int>>::push_back(int const&) const");
    assert_shortens(name, 70, "std::map<std::pair<int, std::string>, app::Rank<int>>::push_back");
    assert_shortens(name, 60, "std::map<pair<int, string>, Rank<int>>::push_back");
    assert_shortens(name, 40, "std::map<pair<…>, Rank<…>>::push_back");
    assert_shortens(name, 22, "std::map<…>::push_back");
    assert_shortens(name, 20, "std::map::push_back");
    assert_shortens(name, 17, "…::map::push_back");
    assert_shortens(name, 10, "push_back");
    assert_shortens(name, 6, "push_…");
    assert_shortens("__GI__IO_file_write", 40, "_IO_file_write");
    assert_shortens("std::vector<int, std::allocator<int> >::push_back(int)", 80, "std::vector<int>::push_back(int)");
    assert_shortens("std::__cxx11::basic_regex<char, std::__cxx11::regex_traits<char> >::basic_regex(char const*)", 30,
                    "std::regex::basic_regex");
}

TEST(a_common_method_keeps_its_type) {
    assert_shortens("llvm::InstCombinePass::run(llvm::Function&)", 14, "InstComb…::run");
    assert_shortens("llvm::InstCombinePass::run(llvm::Function&)", 7, "InstCo…");
    assert_shortens("llvm::InstCombinePass::fold(llvm::Function&)", 7, "fold");
    assert_shortens("<A as core::slice::cmp::SlicePartialEq<B>>::equal_same_length", 36,
                    "…::SlicePartialEq::equal_same_length");
}

TEST(closures_read_as_such) {
    const char *name = "<alloc::vec::Vec<T,A> as core::ops::drop::Drop>::drop::{{closure}}";
    assert_shortens(name, 55, "<alloc::vec::Vec<T,A> as Drop>::drop::{closure}");
    assert_shortens(name, 35, "alloc::vec::Vec::drop::{closure}");
    assert_shortens(name, 20, "Vec::drop::{closure}");
    assert_shortens("app::serve::{async_fn#0}", 80, "app::serve::{async fn}");
    assert_shortens("main::{lambda(int)#2}::operator()(int) const", 80, "main::{lambda#2}");
    assert_shortens("main::$_0::operator()<int>(int) const", 80, "main::{lambda#0}");
    assert_shortens("main::<lambda_1>::operator()", 80, "main::{lambda#1}");
    assert_shortens("example.org/a/pkg.(*Server[go.shape.int]).serve.func1", 11, "serve.func1");
    assert_shortens("core::ptr::drop_in_place::<fn(u8) -> app::Tree>", 30, "core::ptr::drop_in_place<…>");
    assert_shortens("core::slice::<impl [T]>::sort_by_key", 32, "core::slice::[T]::sort_by_key");
}

TEST(operators_are_not_brackets) {
    const char *name = "Eigen::operator-<Eigen::Matrix<double, 3, 3> >(Eigen::Matrix<double, 3, 3> const&)";
    assert_shortens(name, 31, "Eigen::operator-(Matrix const&)");
    assert_shortens(name, 16, "Eigen::operator-");
    assert_shortens(name, 5, "op-");
    assert_shortens("std::operator==<char>(std::string const&, char const*)", 10, "operator==");
    assert_shortens("std::ostream& std::operator<< <char>(std::ostream&, char const*)", 20, "std::operator<< <…>");
    assert_shortens("app::Less::operator()(app::Item const&) const", 30, "app::Less::operator()");
    assert_shortens("(anonymous namespace)::parse(char const*)", 20, "(anon)::parse");
    assert_shortens("a thread with a long name (12)", 12, "a thread wi…");
}

TEST(scripts_and_java_keep_the_function) {
    assert_shortens("py::Parser.feed:/srv/app/parse.py", 80, "Parser.feed (parse.py)");
    assert_shortens("py::_compile_bytecode:<frozen importlib._bootstrap_external>", 20, "_compile_bytecode");
    assert_shortens("py::<module>:/srv/app/app.py", 10, "app.py");
    assert_shortens("/srv/app/parse.py:feed:12", 80, "feed (parse.py:12)");
    assert_shortens("JS:*get size /srv/my app/a.js:7:15", 80, "get size (a.js:7)");
    assert_shortens("LazyCompile:~ /srv/a.js:7", 80, "<anonymous> (a.js:7)");
    assert_shortens("java.lang.String com.shop.Orders.describe(int)", 80, "com.shop.Orders.describe(int)");
    assert_shortens("java.lang.String com.shop.Orders.describe(int)", 15, "Orders.describe");
    assert_shortens("Ljava/io/File;::length", 80, "java/io/File::length");
    assert_shortens("libcrypto-next.so.3", 12, "libcrypto-n…");
}

TEST(msvc_spellings_read_as_rust) {
    assert_shortens("app::impl$3::run::closure$0", 80, "app::{impl#3}::run::{closure#0}");
    assert_shortens("f<enum2$<core::option::Option<ref$<str$> > >,array$<tuple$<u8,u8>,4> >", 80,
                    "f<core::option::Option<&str>,[(u8, u8); 4]>");
}

TEST(a_huge_name_fits_any_width) {
    StrBuf name = {0}, text = {0};
    for (int i = 0; i < 900; i++)
        strbuf_add_text(&name, "日本::Map<");
    strbuf_repeat(&name, '>', 900);
    strbuf_add_text(&name, "::next");
    for (size_t width = 0; width < 200; width += 3) {
        strbuf_truncate(&text, 0);
        name_shorten(&text, strbuf_str(&name), width, width % 2);
        assert_true(utf8_width(strbuf_str(&text)) <= width);
        assert_true(width < 20 || str_ends(strbuf_str(&text), "next"));
    }
    strbuf_free(&name);
    strbuf_free(&text);
}

TEST(namespaces_are_found) {
    const char *const cases[][2] = {{"llvm::Pass::run(llvm::Function&)", "llvm"},
                                    {"a::B std::sort<int*>(int*, int*)", "std"},
                                    {"<&regex::Regex as core::fmt::Debug>::fmt", "regex"},
                                    {"<u8 as core::fmt::Debug>::fmt", "core"},
                                    {"Tree<a::B>::insert(int)", "Tree"},
                                    {"parse(std::string)", ""},
                                    {"malloc", ""}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_true(str_is(name_namespace(str_from(cases[i][0])), cases[i][1]));
}

TEST(figures_never_round_to_all_or_none) {
    assert_string_equal(units_count(38397).text, "38,397");
    assert_string_equal(units_weight(15.4e9, UNIT_NANOSECONDS).text, "15.4 s");
    assert_string_equal(units_weight(999.7e6, UNIT_NANOSECONDS).text, "1.00 s");
    assert_string_equal(units_weight(48e6, UNIT_BYTES).text, "48.0 MB");
    assert_string_equal(units_percent(1, 1e5).text, "<0.1%");
    assert_string_equal(units_share(9999, 10000).text, "99%");
    assert_string_equal(units_share(1, 10000).text, "<1%");
    assert_string_equal(units_exact(79621284865).text, "79621284865");
    assert_string_equal(units_exact(31.23).text, "31.23");
}

int main(void) {
    setlocale(LC_CTYPE, "C.UTF-8");
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_own_name_goes_last),
        cmocka_unit_test(a_common_method_keeps_its_type),
        cmocka_unit_test(closures_read_as_such),
        cmocka_unit_test(operators_are_not_brackets),
        cmocka_unit_test(scripts_and_java_keep_the_function),
        cmocka_unit_test(msvc_spellings_read_as_rust),
        cmocka_unit_test(a_huge_name_fits_any_width),
        cmocka_unit_test(namespaces_are_found),
        cmocka_unit_test(figures_never_round_to_all_or_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
