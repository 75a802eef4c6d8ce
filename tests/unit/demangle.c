#include "loaders/binaries/elf/demangle.h"
#include "tests/support/unit.h"

static void expect(const char *symbol, const char *name) {
    StrBuf out = {0};
    strbuf_add_text(&out, ">");
    demangle(&out, str_from(symbol));
    assert_string_equal(strbuf_text(&out) + 1, name);
    strbuf_free(&out);
}

TEST(cpp_keeps_parameters_and_loses_the_return_type) {
    expect("_ZN6shapes7measureEl", "shapes::measure(long)");
    expect("_ZNK6shapes6Square4areaEv", "shapes::Square::area() const");
    expect("_Z3maxIiET_S0_S0_", "max<int>(int, int)");
    expect("__Z3fooi", "foo(int)");
}

TEST(rust_loses_its_hashes) {
    expect("_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
    expect("ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write");
    expect("_ZN3app4main28_$u7b$$u7b$closure$u7d$$u7d$17h0123456789abcdefE.llvm.42", "app::main::{{closure}}");
    expect("_ZN44_$LT$app..Tree$u20$as$u20$core..ops..Add$GT$3add17h0123456789abcdefE",
           "<app::Tree as core::ops::Add>::add");
    expect("_RNvNtCs1234_7mycrate3foo3bar", "mycrate::foo::bar");
    expect("core::fmt::write::h0123456789abcdef", "core::fmt::write");
}

TEST(parts_and_copies_share_a_name) {
    expect("_Z3fooi.isra.0.cold", "foo(int)");
    expect("_RNvNtCs1234_7mycrate3foo3bar.warm", "mycrate::foo::bar");
    expect("inflate.part.0.constprop.12", "inflate");
    expect("inflate.cold", "inflate");
    expect("inflate.llvm.1234ABCD", "inflate");
    expect("foo(int) [clone .isra.0] [clone .cold]", "foo(int)");
    expect("app::run::h0123456789abcdef (.llvm.42)", "app::run");
}

TEST(versions_go_and_stubs_stay) {
    expect("memcpy@@GLIBC_2.14", "memcpy");
    expect("_Znwm@GLIBCXX_3.4", "operator new(unsigned long)");
    expect("_Znwm@plt", "operator new(unsigned long)@plt");
}

TEST(other_names_are_unchanged) {
    static const char *const names[] = {
        "",     "_Z",    "_Rb_tree_insert", "ZN",      "_start",    "com.example.Cache.cold",
        "_f@8", ".cold", "main.func1.2",    "f (...)", "?f@@YAXXZ", "fn@0x15a40"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        expect(names[i], names[i]);
}

// Each parameter repeats the one before it twice, so the name would take gigabytes.
TEST(exploding_name_stays_mangled) {
    StrBuf symbol = {0};
    strbuf_add_text(&symbol, "_Z1f1AIiiE");
    for (const char *digit = "0123456789ABCDEFGHIJKLMNOPQRSTUV"; *digit; digit++)
        strbuf_printf(&symbol, "S_IS%c_S%c_E", *digit, *digit);
    expect(strbuf_text(&symbol), strbuf_text(&symbol));
    strbuf_free(&symbol);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(cpp_keeps_parameters_and_loses_the_return_type),
        cmocka_unit_test(rust_loses_its_hashes),
        cmocka_unit_test(parts_and_copies_share_a_name),
        cmocka_unit_test(versions_go_and_stubs_stay),
        cmocka_unit_test(other_names_are_unchanged),
        cmocka_unit_test(exploding_name_stays_mangled),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
