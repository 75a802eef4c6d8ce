#include "core/report/msvc_names.h"

#include "core/base/vec.h"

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

static bool add_numbered(StrBuf *out, Str *name) {
    static const char *const kinds[] = {"impl$",        "closure$",      "closure_env$",    "async_fn$",
                                        "async_block$", "async_fn_env$", "async_block_env$"};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!str_eat(name, kinds[i]))
            continue;
        size_t digits = 0;
        while (digits < name->len && isdigit((unsigned char)name->ptr[digits]))
            digits++;
        strbuf_printf(out, "{%.*s#%.*s}", (int)strlen(kinds[i]) - 1, kinds[i], (int)digits, name->ptr);
        *name = str_skip(*name, digits);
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
    const char *word = str_eat(name, "str$") ? "str" : str_eat(name, "never$") ? "!" : NULL;
    strbuf_add_text(out, word);
    return word || add_numbered(out, name);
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

void msvc_name_respell(StrBuf *out, Str name) {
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
