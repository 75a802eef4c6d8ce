#include "core/report/names.h"

#include "core/base/utf8.h"
#include "core/model/name_parts.h"
#include "core/report/msvc_names.h"

#include <ctype.h>

// How much of a name to give up. Each step of the table gives up more than the one before.
typedef struct {
    bool inner_paths; // alloc::string::String becomes String inside brackets.
    size_t depth;     // Generics nested deeper than this become <…>.
    bool bare;        // No generics at all, and <T as Trait>::f becomes T::f.
} Step;

static const Step steps[] = {{false, 32, false}, {true, 32, false}, {true, 3, false}, {true, 2, false},
                             {true, 1, false},   {true, 0, false},  {true, 0, true}};

typedef struct {
    Step step;
    const char *ellipsis;
    StrBuf *out;
} Render;

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_';
}

// Takes back the last part of a path, if that is all that the output ends in.
static bool drop_path_part(StrBuf *out) {
    size_t start = out->len;
    while (start && is_word_byte(out->ptr[start - 1]))
        start--;
    bool found = start < out->len && (start == 0 || out->ptr[start - 1] != ':');
    if (found)
        strbuf_truncate(out, start);
    return found;
}

static void render(const Render *how, Str text, size_t depth, size_t level);

// Rust's <T as Trait> and <impl Trait for T> are part of the path, not generics.
static void render_qualifier(const Render *how, Str inside, size_t depth, size_t level) {
    size_t type_start = 0, type_end = inside.len;
    for (size_t at = 0; at < inside.len && type_end == inside.len; at++) {
        if (inside.ptr[at] == '<')
            at = name_closing_bracket(inside, at);
        else if (str_starts(str_skip(inside, at), " as "))
            type_end = at;
        else if (str_starts(str_skip(inside, at), " for "))
            type_start = at + 5;
    }
    if (how->step.bare) {
        Str type = str_slice(inside, type_start, type_end);
        str_eat(&type, "impl ");
        render(how, type, depth, level);
        return;
    }
    strbuf_add_char(how->out, '<');
    render(how, str_slice(inside, 0, type_end), depth, level);
    Render trait_how = *how;
    trait_how.step.depth++;
    if (type_end < inside.len)
        render(&trait_how, str_skip(inside, type_end), depth + 1, level);
    strbuf_add_char(how->out, '>');
}

static void render_generics(const Render *how, Str inside, size_t depth, size_t level) {
    if (str_ends(strbuf_str(how->out), "::"))
        strbuf_truncate(how->out, how->out->len - 2);
    if (how->step.bare)
        return;
    strbuf_add_char(how->out, '<');
    if (depth < how->step.depth)
        render(how, str_trim(inside), depth + 1, level);
    else
        strbuf_add_text(how->out, how->ellipsis);
    strbuf_add_char(how->out, '>');
}

// Renders the bracket that opens at `at`, and returns where it closes.
static size_t render_bracket(const Render *how, Str text, size_t at, size_t depth, size_t level) {
    size_t close = name_closing_bracket(text, at);
    Str inside = str_slice(text, at + 1, close), before = str_slice(text, 0, at);
    bool follows_name = at && (is_word_byte(text.ptr[at - 1]) || strchr(">)]}=+-*/%&|^~!< ", text.ptr[at - 1]));
    if (text.ptr[at] == '(' && str_is(inside, "anonymous namespace"))
        strbuf_add_text(how->out, "(anon)");
    else if (text.ptr[at] == '(' && follows_name && text.ptr[at - 1] != ' ')
        close += str_starts(str_skip(text, close + 1), " const") ? 6 : 0;
    else if (text.ptr[at] == '(')
        strbuf_add(how->out, depth ? STR("()") : str_slice(text, at, close + 1));
    else if (str_starts(inside, "impl ") || (!str_ends(before, "::") && (at == 0 || str_ends(before, ", "))))
        render_qualifier(how, inside, depth, level);
    else
        render_generics(how, inside, depth, level);
    return close;
}

// `depth` counts the generics around the text and `level` the calls of this function, which is how it is bounded.
static void render(const Render *how, Str text, size_t depth, size_t level) {
    enum {
        MAX_LEVELS = 40
    };
    for (size_t at = 0; at < text.len && level < MAX_LEVELS; at++) {
        Str rest = str_skip(text, at);
        size_t operator_length = at && is_word_byte(text.ptr[at - 1]) ? 0 : name_operator_length(rest);
        if (operator_length) {
            strbuf_add(how->out, str_slice(rest, 0, operator_length));
            at += operator_length - 1;
        } else if (rest.ptr[0] == '<' || rest.ptr[0] == '(') {
            at = render_bracket(how, text, at, depth, level + 1);
        } else if (str_starts(rest, "[abi:")) {
            at = name_closing_bracket(text, at);
        } else if (depth && how->step.inner_paths && str_starts(rest, "::") && !str_starts(rest, "::{") &&
                   drop_path_part(how->out)) {
            at++;
        } else {
            strbuf_add_char(how->out, rest.ptr[0]);
        }
    }
}

// Where the function's own name starts: at the last part of the path that is not a closure or the like.
static size_t own_name_start(Str name) {
    size_t start = 0;
    for (size_t at = 0; at + 2 < name.len; at++)
        if (str_starts(str_skip(name, at), "::") && name.ptr[at + 2] != '{' &&
            !str_starts(str_skip(name, at), "::operator()"))
            start = at + 2;
    return start;
}

// "InstComb…::run" tells more than "…::run", so the columns to spare go to the start of the last part left out.
static void add_cut(StrBuf *out, Str name, size_t width, const char *ellipsis, size_t ellipsis_width) {
    enum {
        SHORTEST_STUB = 4
    };
    size_t own = own_name_start(name), left = utf8_width(name);
    for (size_t at = 0, counted = 0; at < own; at++) {
        if (!str_starts(str_skip(name, at), "::"))
            continue;
        Str part = str_slice(name, counted, at);
        left -= MIN(left, utf8_width(part));
        counted = at;
        if (left + ellipsis_width <= width) {
            size_t spare = width - left - ellipsis_width;
            str_eat(&part, "::");
            Str stub = utf8_head(part, at + 2 == own && spare >= SHORTEST_STUB ? spare : 0);
            strbuf_printf(out, "%.*s%s%.*s", STR_ARG(stub), stub.len == part.len ? "" : ellipsis,
                          STR_ARG(str_skip(name, at)));
            return;
        }
    }
    name = str_skip(name, own);
    bool fits = utf8_width(name) <= width || width <= ellipsis_width;
    strbuf_add(out, utf8_head(name, fits ? width : width - ellipsis_width));
    strbuf_add_text(out, fits ? "" : ellipsis);
}

static bool fits(Str text, size_t width) {
    return utf8_head(text, width).len == text.len;
}

// Brackets mean arguments and generics only in the names of C++ and Rust, not in "thread (12)" or "<lambda> (a.py)".
static bool is_structured(Str name) {
    size_t open = str_find_char(name, '(');
    return str_contains(name, "::") || (open != STR_NOT_FOUND && open > 0 && name.ptr[open - 1] != ' ') ||
           (str_ends(name, ">") && !str_starts(name, "<"));
}

void name_shorten(StrBuf *out, Str name, size_t width, bool ascii) {
    StrBuf whole = {0}, shorter = {0};
    msvc_name_respell(&shorter, name);
    utf8_add_inert(&whole, strbuf_str(&shorter), ascii);
    Render how = {.ellipsis = ascii ? ".." : "…", .out = &shorter};
    Str text = strbuf_str(&whole), stem = name_without_return_type(text);
    for (size_t i = 0; i < COUNT_OF(steps) && !fits(text, width) && is_structured(stem); i++) {
        how.step = steps[i];
        strbuf_truncate(&shorter, 0);
        render(&how, stem, 0, 0);
        text = shorter.len ? strbuf_str(&shorter) : stem;
    }
    if (fits(text, width))
        strbuf_add(out, text);
    else
        add_cut(out, text, width, how.ellipsis, ascii ? 2 : 1);
    strbuf_free(&whole);
    strbuf_free(&shorter);
}

Str name_module_stem(Str name, size_t width) {
    if (fits(name, width))
        return name;
    return str_starts(name, "[kernel.") ? STR("[kernel]") : str_slice(name, 0, str_find(name, ".so"));
}
