#include "core/model/names.h"

#include "core/base/utf8.h"
#include "core/model/name_parts.h"
#include "core/model/name_spelling.h"

#include <ctype.h>

// How much of a name's brackets to keep.
typedef struct {
    bool generics;    // Without them, <T as Trait>::f is T::f too.
    size_t depth;     // Generics nested deeper than this become <…>.
    bool inner_paths; // Without them, alloc::string::String is String inside brackets.
} NameDetail;

// From the shortest form to the longest.
static const NameDetail details[] = {{false, 0, false}, {true, 0, false},  {true, 1, false}, {true, 2, false},
                                     {true, 3, false},  {true, 32, false}, {true, 32, true}};

typedef struct {
    NameDetail detail;
    bool arguments;
    const char *ellipsis;
    StrBuf *out;
} Render;

static bool fits(Str text, size_t width) {
    return utf8_head(text, width).len == text.len;
}

// Takes back the last part of a path, if that is all that the output ends in.
static bool drop_path_part(StrBuf *out) {
    size_t start = out->len;
    while (start && name_is_word_byte(out->ptr[start - 1]))
        start--;
    bool found = start < out->len && (start == 0 || out->ptr[start - 1] != ':');
    if (found)
        strbuf_truncate(out, start);
    return found;
}

static void render(const Render *how, Str text, size_t depth, size_t level);

// Rust gives every type of a crate its path, so a capital without one, as in T or &mut F, is a parameter.
static bool is_type_parameter(Str type) {
    while (str_eat(&type, "&") || str_eat(&type, "mut ") || str_eat(&type, "*const ") || str_eat(&type, "*mut "))
        continue;
    return type.len && isupper((unsigned char)type.ptr[0]) && !str_contains(type, "::") && !str_contains(type, "<");
}

// Rust's <T as Trait> and <impl Trait for T> are part of the path, not generics.
static void render_qualifier(const Render *how, Str inside, size_t depth, size_t level) {
    NameQualifier qualifier = name_qualifier(inside);
    if (!how->detail.generics) {
        render(how, qualifier.trait.len && is_type_parameter(qualifier.type) ? qualifier.trait : qualifier.type, depth,
               level);
        return;
    }
    strbuf_add_text(how->out, qualifier.trait.len || !str_starts(inside, "impl ") ? "<" : "<impl ");
    render(how, qualifier.type, depth, level);
    if (qualifier.trait.len) {
        Render trait_how = *how;
        trait_how.detail.depth++;
        strbuf_add_text(how->out, " as ");
        render(&trait_how, qualifier.trait, depth + 1, level);
    }
    strbuf_add_char(how->out, '>');
}

static void render_generics(const Render *how, Str bracket, size_t depth, size_t level) {
    if (str_ends(strbuf_str(how->out), "::"))
        strbuf_truncate(how->out, how->out->len - 2);
    if (!how->detail.generics) {
        if (str_ends(strbuf_str(how->out), " "))
            strbuf_truncate(how->out, how->out->len - 1);
        return;
    }
    strbuf_add_char(how->out, bracket.ptr[0]);
    if (depth < how->detail.depth)
        render(how, str_trim(str_slice(bracket, 1, bracket.len - 1)), depth + 1, level);
    else
        strbuf_add_text(how->out, how->ellipsis);
    strbuf_add_char(how->out, bracket.ptr[0] == '<' ? '>' : ']');
}

static void render_arguments(const Render *how, Str inside, size_t depth, size_t level) {
    if (!how->arguments || depth)
        return;
    strbuf_add_char(how->out, '(');
    render(how, inside, depth + 1, level);
    strbuf_add_char(how->out, ')');
}

// Renders the bracket that opens at `at`, and returns where it closes.
static size_t render_bracket(const Render *how, Str text, size_t at, size_t depth, size_t level) {
    size_t close = name_closing_bracket(text, at);
    Str bracket = str_slice(text, at, close + 1), inside = str_slice(text, at + 1, close);
    Str before = str_slice(text, 0, at);
    bool follows_name = at && (name_is_word_byte(text.ptr[at - 1]) || strchr(">)]}=+-*/%&|^~!<", text.ptr[at - 1]));
    if (str_is(bracket, "(anonymous namespace)")) {
        strbuf_add_text(how->out, "(anon)");
    } else if (text.ptr[at] == '(' && follows_name) {
        render_arguments(how, inside, depth, level);
        close += str_starts(str_skip(text, close + 1), " const") ? strlen(" const") : 0;
    } else if (text.ptr[at] == '(' && str_ends(before, ".")) {
        str_eat(&inside, "*"); // Go's receiver.
        render(how, inside, depth, level);
    } else if (text.ptr[at] == '(') {
        strbuf_add(how->out, depth ? STR("()") : bracket);
    } else if (str_starts(inside, "impl ") || at == 0 || str_ends(before, ", ")) {
        render_qualifier(how, inside, depth, level);
    } else if (str_ends(before, ".") || (str_ends(before, "::") && str_starts(inside, "init"))) {
        strbuf_add(how->out, bracket); // Java's <init>.
    } else {
        render_generics(how, bracket, depth, level);
    }
    return close;
}

// `depth` counts the brackets around the text and `level` the calls of this function, which is how it is bounded.
static void render(const Render *how, Str text, size_t depth, size_t level) {
    enum {
        MAX_LEVELS = 40
    };
    for (size_t at = 0; at < text.len && level < MAX_LEVELS; at++) {
        Str rest = str_skip(text, at);
        char byte = rest.ptr[0];
        size_t operator_length = name_operator_at(text, at);
        bool is_go_generics = byte == '[' && !depth && at && name_is_word_byte(text.ptr[at - 1]);
        if (operator_length) {
            strbuf_add(how->out, str_slice(rest, 0, operator_length));
            at += operator_length - 1;
        } else if (byte == '[' && str_starts(rest, "[abi:")) {
            at = name_closing_bracket(text, at);
        } else if (byte == '<' || byte == '(' || is_go_generics) {
            at = render_bracket(how, text, at, depth, level + 1);
        } else if (byte == ':' && depth && !how->detail.inner_paths && str_starts(rest, "::") &&
                   !str_starts(rest, "::{") && drop_path_part(how->out)) {
            at++;
        } else if (byte != ';' || depth || !(str_starts(rest, ";.") || str_starts(rest, ";:"))) {
            strbuf_add_char(how->out, byte);
        }
    }
}

// Puts the longest form that fits in `best`. If none does, it puts the shortest there and returns false.
static bool render_longest(Render how, Str path, size_t width, StrBuf *best) {
    StrBuf form = {0};
    how.out = &form;
    size_t tried = 0;
    for (bool fitted = true; fitted && tried < COUNT_OF(details); tried++) {
        how.detail = details[tried];
        strbuf_truncate(&form, 0);
        render(&how, path, 0, 0);
        fitted = fits(strbuf_str(&form), width);
        if (fitted || tried == 0) {
            strbuf_truncate(best, 0);
            strbuf_add(best, form.len ? strbuf_str(&form) : path);
        }
    }
    strbuf_free(&form);
    return fits(strbuf_str(best), width);
}

// A closure, or what else a compiler makes of a function's body. It is known by the function that it lies in.
static bool is_nameless(Str part) {
    uint64_t number;
    if (str_eat(&part, "func") || str_eat(&part, "gowrap") || str_eat(&part, "deferwrap") || part.len <= 2)
        return str_to_u64(part, 10, &number);
    return (part.ptr[0] == '{' && !str_starts(part, "{impl")) || part.ptr[0] == '<';
}

// Methods that so many types have that only the type tells them apart.
static bool is_common_method(Str part) {
    static const char *const words[] = {
        "run",  "runImpl", "call",  "call_mut", "call_once", "invoke",   "apply",    "execute",   "exec", "process",
        "new",  "init",    "drop",  "clone",    "default",   "from",     "into",     "fmt",       "eq",   "cmp",
        "hash", "next",    "poll",  "get",      "set",       "visit",    "accept",   "handle",    "eval", "update",
        "size", "len",     "index", "deref",    "start",     "__init__", "__call__", "ServeHTTP", ".ctor"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (str_is_nocase(part, words[i]))
            return true;
    return part.len && name_operator_at(part, 0);
}

// The end of a path: the function's own name, with any closures after it, and the scope just before that.
typedef struct {
    size_t owner, owner_end, own;
    bool needs_owner;
} Ending;

static Ending find_ending(Str path, NameSyntax syntax) {
    Ending ending = {0};
    size_t own_end = 0;
    for (Str rest = path; rest.len;) {
        size_t start = path.len - rest.len;
        Str part = name_next_part(&rest, syntax);
        if (start && is_nameless(part))
            continue;
        ending = (Ending){ending.own, own_end, start, start && is_common_method(part)};
        own_end = start + part.len;
    }
    return ending;
}

static void add_head(StrBuf *out, Str text, size_t width, const char *ellipsis) {
    size_t ellipsis_width = utf8_width(str_from(ellipsis));
    bool unmarked = fits(text, width) || width <= ellipsis_width;
    strbuf_add(out, utf8_head(text, unmarked ? width : width - ellipsis_width));
    strbuf_add_text(out, unmarked ? "" : ellipsis);
}

// Leaves out scopes from the left. "InstComb…::run" tells more than "…::run", and "InstCo…" more than "run".
static void add_cut(StrBuf *out, Str path, NameSyntax syntax, size_t width, const char *ellipsis) {
    enum {
        SHORTEST_STUB = 4
    };
    Ending ending = find_ending(path, syntax);
    size_t ellipsis_width = utf8_width(str_from(ellipsis));
    for (Str rest = path; path.len - rest.len < ending.owner && width > ellipsis_width;) {
        Str part = name_next_part(&rest, syntax), kept = str_skip(path, (size_t)(part.ptr - path.ptr) + part.len);
        if (fits(kept, width - ellipsis_width)) {
            strbuf_printf(out, "%s%.*s", ellipsis, STR_ARG(kept));
            return;
        }
    }
    Str owner = str_slice(path, ending.owner, ending.owner_end), own = str_skip(path, ending.own);
    Str after_owner = str_skip(path, ending.owner_end);
    size_t spare = width - MIN(width, utf8_width(after_owner));
    if (owner.len && (fits(owner, spare) || spare >= SHORTEST_STUB + ellipsis_width)) {
        add_head(out, owner, spare, ellipsis);
        strbuf_add(out, after_owner);
    } else {
        bool is_operator = own.len && name_operator_at(own, 0) && !str_starts(own, "operator()");
        if (is_operator && !fits(own, width) && str_eat(&own, "operator") && width > 2) {
            strbuf_add_text(out, "op");
            width -= 2;
        }
        add_head(out, ending.needs_owner && !is_operator ? str_skip(path, ending.owner) : own, width, ellipsis);
    }
}

// The arguments of an operator are all that tells it from the others in its scope.
static bool is_overloaded_operator(Str path) {
    Str own = {0};
    while (path.len)
        own = name_next_part(&path, NAME_NATIVE);
    return own.len && name_operator_at(own, 0) && !str_starts(own, "operator()");
}

static void add_compiled(StrBuf *out, const ParsedName *name, size_t width, const char *ellipsis) {
    StrBuf form = {0};
    Render how = {.ellipsis = ellipsis, .arguments = is_overloaded_operator(name->path)};
    bool fitted = render_longest(how, name->path, width, &form);
    if (!fitted && how.arguments)
        fitted = render_longest((Render){.ellipsis = ellipsis}, name->path, width, &form);
    if (fitted)
        strbuf_add(out, strbuf_str(&form));
    else
        add_cut(out, strbuf_str(&form), name->syntax, width, ellipsis);
    strbuf_free(&form);
}

// "parse (app.py)". A function without a name of its own is known by its file, which then goes last.
static void add_scripted(StrBuf *out, const ParsedName *name, size_t width, const char *ellipsis) {
    Str function = name->path.len ? name->path : STR("<anonymous>");
    StrBuf place = {0}, both = {0};
    strbuf_add(&place, str_basename(name->file));
    if (name->line)
        strbuf_printf(&place, ":%u", name->line);
    strbuf_printf(&both, place.len ? "%.*s (%s)" : "%.*s%s", STR_ARG(function), strbuf_text(&place));
    if (fits(strbuf_str(&both), width))
        strbuf_add(out, strbuf_str(&both));
    else if (place.len && function.ptr[0] == '<')
        add_head(out, strbuf_str(&place), width, ellipsis);
    else if (fits(function, width))
        strbuf_add(out, function);
    else
        add_cut(out, function, name->syntax, width, ellipsis);
    strbuf_free(&place);
    strbuf_free(&both);
}

void name_shorten(StrBuf *out, Str name, size_t width, bool ascii) {
    const char *ellipsis = ascii ? ".." : "…";
    StrBuf inert = {0}, respelled = {0};
    utf8_add_inert(&inert, name, ascii);
    Str text = strbuf_str(&inert);
    (void)str_eat(&text, "__GI_"); // glibc's mark on the names by which it calls itself.
    ParsedName parsed = name_parse(text);
    if (parsed.syntax == NAME_NATIVE) {
        name_respell(&respelled, text);
        text = strbuf_str(&respelled);
        parsed = name_parse(text);
    }
    if (parsed.syntax == NAME_PYTHON || parsed.syntax == NAME_JAVASCRIPT)
        add_scripted(out, &parsed, width, ellipsis);
    else if (parsed.syntax == NAME_PLAIN || (parsed.syntax == NAME_NATIVE && fits(text, width)))
        add_head(out, text, width, ellipsis);
    else if (fits(parsed.path, width) && !str_contains(parsed.path, ";"))
        strbuf_add(out, parsed.path);
    else
        add_compiled(out, &parsed, width, ellipsis);
    strbuf_free(&inert);
    strbuf_free(&respelled);
}

Str name_module_stem(Str name, size_t width) {
    if (fits(name, width))
        return name;
    return str_starts(name, "[kernel.") ? STR("[kernel]") : str_slice(name, 0, str_find(name, ".so"));
}
