#include "core/model/name_spelling.h"

#include "core/base/vec.h"
#include "core/model/name_parts.h"

#include <ctype.h>

typedef struct {
    const char *wrapper, *open, *separator, *close;
} Spelling;

static const Spelling plain = {"<", "<", ",", ">"};
static const Spelling spellings[] = {
    {"enum2$<", "", ",", ""},
    {"enum$<", "", ",", ""},
    {"ref$<", "&", ",", ""},
    {"ref_mut$<", "&mut ", ",", ""},
    {"ptr_const$<", "*const ", ",", ""},
    {"ptr_mut$<", "*mut ", ",", ""},
    {"slice2$<", "[", ",", "]"},
    {"slice$<", "[", ",", "]"},
    {"array$<", "[", "; ", "]"},
    {"tuple$<", "(", ", ", ")"},
    {"dyn$<", "dyn ", " + ", ""},
    {"assoc$<", "", " = ", ""},
};

typedef VEC(const Spelling *) OpenBrackets;

static Str eat_digits(Str *text) {
    size_t length = 0;
    while (length < text->len && isdigit((unsigned char)text->ptr[length]))
        length++;
    Str digits = str_slice(*text, 0, length);
    *text = str_skip(*text, length);
    return digits;
}

static bool add_numbered(StrBuf *out, Str *name) {
    static const char *const kinds[] = {"impl$",        "closure$",      "closure_env$",    "async_fn$",
                                        "async_block$", "async_fn_env$", "async_block_env$"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!str_eat(name, kinds[i]))
            continue;
        Str digits = eat_digits(name);
        strbuf_printf(out, "{%.*s#%.*s}", (int)strlen(kinds[i]) - 1, kinds[i], STR_ARG(digits));
        return true;
    }
    return false;
}

static bool add_special_word(StrBuf *out, Str *name, OpenBrackets *open) {
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        if (str_eat(name, spellings[i].wrapper)) {
            strbuf_add_text(out, spellings[i].open);
            vec_push(open, &spellings[i]);
            return true;
        }
    }
    if (str_eat(name, "str$"))
        strbuf_add_text(out, "str");
    else if (str_eat(name, "never$"))
        strbuf_add_text(out, "!");
    else
        return add_numbered(out, name);
    return true;
}

static void add_byte(StrBuf *out, char byte, OpenBrackets *open) {
    if (byte == '<')
        vec_push(open, &plain);
    if (byte == '>' && open->count)
        strbuf_add_text(out, vec_pop(open)->close);
    else if (byte == ',' && open->count)
        strbuf_add_text(out, vec_last(open)->separator);
    else
        strbuf_add_char(out, byte);
}

static void respell_msvc(StrBuf *out, Str name) {
    if (str_find_char(name, '$') == STR_NOT_FOUND) {
        strbuf_add(out, name);
        return;
    }
    OpenBrackets open = {0};
    for (bool at_word = true; name.len;) {
        if (at_word && add_special_word(out, &name, &open))
            continue;
        if (!str_starts(name, " >"))
            add_byte(out, name.ptr[0], &open);
        at_word = !isalnum((unsigned char)name.ptr[0]) && name.ptr[0] != '_';
        name = str_skip(name, 1);
    }
    vec_free(&open);
}

// Takes off the bracket that the text starts with, if it is `open`.
static Str eat_bracket(Str *text, const char *open) {
    size_t length = str_starts(*text, open) ? name_closing_bracket(*text, 0) + 1 : 0;
    Str bracket = str_slice(*text, 0, length);
    *text = str_skip(*text, length);
    return bracket;
}

// GCC's {lambda(int)#1} and <lambda(int)>, MSVC's <lambda_1>, and Clang's $_0 and 'lambda0'(int). The call operator of
// a lambda is the lambda itself.
static bool add_lambda(StrBuf *out, Str *name) {
    Str number = {0};
    if (str_starts(*name, "{lambda") || str_starts(*name, "<lambda(") || str_starts(*name, "<lambda_")) {
        Str bracket = eat_bracket(name, "");
        size_t mark = str_find_last_char(bracket, bracket.ptr[0] == '{' ? '#' : '_');
        bracket = str_skip(bracket, mark == STR_NOT_FOUND ? bracket.len : mark + 1);
        number = eat_digits(&bracket);
        number.len = bracket.len == 1 ? number.len : 0;
    } else if (str_eat(name, "'lambda")) {
        number = eat_digits(name);
        str_eat(name, "'");
        eat_bracket(name, "(");
    } else if (name->len > 2 && isdigit((unsigned char)name->ptr[2]) && str_eat(name, "$_")) {
        number = eat_digits(name);
    } else {
        return false;
    }
    strbuf_printf(out, "{lambda%s%.*s}", number.len ? "#" : "", STR_ARG(number));
    if (str_eat(name, "::operator()")) {
        eat_bracket(name, "<");
        eat_bracket(name, "(");
        str_eat(name, " const");
    }
    return true;
}

static bool add_rust_closure(StrBuf *out, Str *name) {
    static const char *const words[][2] = {{"{{closure}}", "{closure}"},
                                           {"{async_fn#0}", "{async fn}"},
                                           {"{async_block#", "{async block#"},
                                           {"{async_closure#", "{async closure#"}};
    for (size_t i = 0; i < COUNT_OF(words); i++) {
        if (str_eat(name, words[i][0])) {
            strbuf_add_text(out, words[i][1]);
            return true;
        }
    }
    return false;
}

// The standard gives each std::basic_X<char> the name std::X.
static bool add_standard_name(StrBuf *out, Str *name) {
    if (!str_eat(name, "std::"))
        return false;
    strbuf_add_text(out, "std::");
    (void)(str_eat(name, "__cxx11::") || str_eat(name, "__1::") || str_eat(name, "__ndk1::"));
    Str rest = *name;
    if (!str_eat(&rest, "basic_"))
        return true;
    size_t length = 0;
    while (length < rest.len && name_is_word_byte(rest.ptr[length]))
        length++;
    Str word = str_slice(rest, 0, length);
    rest = str_skip(rest, length);
    if (str_starts(rest, "<char,") || str_starts(rest, "<char>")) {
        strbuf_add(out, word);
        eat_bracket(&rest, "<");
        *name = rest;
    }
    return true;
}

static bool eat_default_allocator(Str *name) {
    Str rest = *name;
    if (!str_eat(&rest, ", std::allocator") && !str_eat(&rest, ", std::__1::allocator") &&
        !str_eat(&rest, ",std::allocator"))
        return false;
    if (!eat_bracket(&rest, "<").len)
        return false;
    str_eat(&rest, " ");
    *name = rest;
    return true;
}

void name_respell(StrBuf *out, Str name) {
    StrBuf rust = {0};
    respell_msvc(&rust, name);
    name = strbuf_str(&rust);
    for (bool at_word = true; name.len;) {
        char byte = name.ptr[0];
        if (byte == ',' && eat_default_allocator(&name))
            continue;
        if (at_word && strchr("s{<'$", byte) &&
            (add_standard_name(out, &name) || add_lambda(out, &name) || add_rust_closure(out, &name)))
            continue;
        if (!str_starts(name, " >"))
            strbuf_add_char(out, byte);
        at_word = !name_is_word_byte(byte);
        name = str_skip(name, 1);
    }
    strbuf_free(&rust);
}
