// What MSVC writes into a PDB and LLVM does not, so that no executable built by the tests has it.
#include "loaders/binaries/pdb/inline_sites.h"
#include "loaders/binaries/pdb/undecorate.h"
#include "tests/support/unit.h"

#define TEXT_START 0x1000
#define INLINEE 0x1154

static void add_number(StrBuf *out, uint32_t value, size_t size) {
    for (size_t i = 0; i < size; i++)
        strbuf_add_char(out, (char)(value >> 8 * i));
}

static void add_record(StrBuf *out, uint16_t kind, const uint32_t *fields, size_t count, Str tail) {
    add_number(out, (uint32_t)(2 + 4 * count + tail.len), 2);
    add_number(out, kind, 2);
    for (size_t i = 0; i < count; i++)
        add_number(out, fields[i], 4);
    strbuf_add(out, tail);
}

// The procedure `work` at 0x1100, with one inline site, and its cold code at 0x1800.
static Compiland compiland_make(StrBuf *symbols, Str annotations) {
    add_number(symbols, 4, 4);
    uint32_t end = (uint32_t)(4 + 44 + 16 + annotations.len + 4);
    add_record(symbols, 0x1110, (uint32_t[]){0, end, 0, 0x80, 0, 0, 0, 0x100}, 8, STR("\1\0\0work\0"));
    add_record(symbols, 0x114d, (uint32_t[]){0, 0, INLINEE}, 3, annotations);
    add_record(symbols, 0x114e, NULL, 0, STR(""));
    add_record(symbols, 0x1132, (uint32_t[]){0, 0, 0x10, 0, 0x800, 0x100, 0x10001}, 7, STR(""));
    static const uint32_t declarations[] = {0xf6, 16, 0, INLINEE, 0, 100};
    Compiland compiland = {.symbols = cursor_make(symbols->ptr, symbols->len),
                           .subsections = cursor_make(declarations, sizeof declarations)};
    Sections sections = {&(Section){.span = {TEXT_START, 0x2000}, .executable = true}, 1, 1};
    compiland_read_procedures(&compiland, &sections);
    compiland_read_lines(&compiland, &sections);
    return compiland;
}

TEST(separated_code_belongs_to_its_procedure) {
    StrBuf symbols = {0};
    Compiland compiland = compiland_make(&symbols, STR(""));
    const Procedure *piece = spans_find(&compiland.procedures, 0x180f);
    assert_true(piece && str_is(piece->name, "work") && piece->entry == 0x1100);
    assert_null(spans_find(&compiland.procedures, 0x1810));
    compiland_free(&compiland);
    strbuf_free(&symbols);
}

TEST(an_offset_after_a_length_counts_from_the_start_of_the_span) {
    StrBuf symbols = {0};
    // Line +4; at +0x10; line +1; 0xb bytes at +4; line -2; 3 bytes at +0x20.
    Compiland compiland = compiland_make(&symbols, STR("\6\x08\3\x10\6\2\x0c\x0b\4\6\5\x0c\3\x20"));
    InlineSites sites = {0};
    inline_sites_read(&sites, &compiland, &compiland.procedures.items[0]);
    static const uint32_t lines[][2] = {{0x0f, 0}, {0x10, 104}, {0x14, 105}, {0x1e, 105},
                                        {0x1f, 0}, {0x34, 103}, {0x37, 0}};
    for (size_t i = 0; i < COUNT_OF(lines); i++) {
        const InlineSpan *call = inline_sites_callee(&sites, NULL, 0x1100 + lines[i][0]);
        assert_int_equal(call ? call->source.line : 0, lines[i][1]);
    }
    inline_sites_free(&sites);
    compiland_free(&compiland);
    strbuf_free(&symbols);
}

// The names are llvm-undname's, without types.
TEST(decorated_names_become_readable_or_stay) {
    static const char *const cases[][2] = {
        {"?cells@Grid@shapes@@QEAAHH@Z", "shapes::Grid::cells"},
        {"??0Grid@shapes@@QEAA@XZ", "shapes::Grid::Grid"},
        {"??1Grid@@QEAA@XZ", "Grid::~Grid"},
        {"??2@YAPEAX_K@Z", "operator new"},
        {"?run@Task@0@QEAAXXZ", "run::Task::run"},
        {"?area@?$Box@H@shapes@@QEAAHH@Z", ""},
        {"?cut@short", ""},
        {"plain", ""},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        StrBuf name = {0};
        assert_int_equal(undecorate_cpp(str_from(cases[i][0]), &name), cases[i][1][0] != '\0');
        assert_string_equal(strbuf_text(&name), cases[i][1]);
        strbuf_free(&name);
    }
    assert_true(str_is(undecorate_x86(STR("_Sleep@4")), "Sleep"));
    assert_true(str_is(undecorate_x86(STR("@fast@8")), "fast"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(separated_code_belongs_to_its_procedure),
        cmocka_unit_test(an_offset_after_a_length_counts_from_the_start_of_the_span),
        cmocka_unit_test(decorated_names_become_readable_or_stay),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
