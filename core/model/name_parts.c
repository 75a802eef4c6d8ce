#include "core/model/name_parts.h"

#include "core/model/runtime.h"

static bool is_one_of(char byte, const char *set) {
    return byte && strchr(set, byte);
}

static bool opens(char byte) {
    return byte == '<' || byte == '(' || byte == '[' || byte == '{';
}

static bool closes(Str name, size_t at) {
    char byte = name.ptr[at];
    return byte == ')' || byte == ']' || byte == '}' || (byte == '>' && !(at && name.ptr[at - 1] == '-'));
}

// Template arguments follow an operator with no space between, unless it ends in '<'. Longer symbols come first.
static size_t operator_symbol_length(Str text) {
    static const char *const symbols[] = {
        "<=>", "<<=", ">>=", "->*", "()", "[]", "<<", ">>", "<=", ">=", "==", "!=", "&&",
        "||",  "++",  "--",  "->",  "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^="};
    for (size_t i = 0; i < COUNT_OF(symbols); i++)
        if (str_starts(text, symbols[i]))
            return strlen(symbols[i]);
    return is_one_of(text.ptr[0], "<>=!+-*/%&|^~,") ? 1 : 0;
}

size_t name_operator_at(Str name, size_t at) {
    if (name.ptr[at] != 'o' || (at && name_is_word_byte(name.ptr[at - 1])))
        return 0;
    Str rest = str_skip(name, at);
    if (!str_eat(&rest, "operator") || !rest.len)
        return 0;
    size_t length = operator_symbol_length(rest);
    // MSVC writes operator< <T> as operator<<T>.
    if (length == 2 && str_starts(rest, "<<") && rest.len > 2 && name_is_word_byte(rest.ptr[2]))
        length = 1;
    if (length && str_starts(str_skip(rest, length), " <"))
        length++;
    else if (!length && rest.ptr[0] == ' ')
        while (length < rest.len && !is_one_of(rest.ptr[length], "(<"))
            length++;
    return length ? strlen("operator") + length : 0;
}

size_t name_closing_bracket(Str name, size_t open) {
    size_t depth = 0;
    for (size_t at = open; at < name.len; at++) {
        size_t operator_length = name_operator_at(name, at);
        if (operator_length)
            at += operator_length - 1;
        else if (opens(name.ptr[at]))
            depth++;
        else if (closes(name, at) && --depth == 0)
            return at;
    }
    return name.len;
}

// The place after the byte at `at`, or after the whole operator or bracket that starts there.
static size_t step_over(Str name, size_t at) {
    size_t operator_length = name_operator_at(name, at);
    if (operator_length)
        return at + operator_length;
    return opens(name.ptr[at]) ? MIN(name_closing_bracket(name, at) + 1, name.len) : at + 1;
}

// Where `wanted` first stands outside brackets, or the name's length.
static size_t find_outside(Str name, const char *wanted) {
    size_t at = 0;
    while (at < name.len && !(name.ptr[at] == wanted[0] && str_starts(str_skip(name, at), wanted)))
        at = step_over(name, at);
    return at;
}

// Takes ":12" off the end.
static bool eat_number(Str *text, uint32_t *number) {
    size_t colon = str_find_last_char(*text, ':');
    uint64_t value;
    if (colon == STR_NOT_FOUND || !str_to_u64(str_skip(*text, colon + 1), 10, &value) || value > UINT32_MAX)
        return false;
    text->len = colon;
    *number = (uint32_t)value;
    return true;
}

// Takes V8's kind of code and its tier off the start. Older versions leave one tier without a mark.
static bool eat_tier(Str *name) {
    static const char *const kinds[] = {"JS:", "LazyCompile:", "Function:", "InterpretedFunction:", "Script:", "Eval:"};
    size_t kind = 0;
    while (kind < COUNT_OF(kinds) && !str_starts(*name, kinds[kind]))
        kind++;
    if (kind == COUNT_OF(kinds) || str_starts(str_skip(*name, strlen(kinds[kind])), ":"))
        return false;
    *name = str_skip(*name, strlen(kinds[kind]));
    if (name->len && is_one_of(name->ptr[0], "~^+*")) {
        *name = str_skip(*name, 1);
        str_eat(name, "'");
    }
    return true;
}

// Both the function, as in "get size", and its file may hold spaces.
static bool parse_javascript(Str name, ParsedName *parsed) {
    if (!eat_tier(&name))
        return false;
    *parsed = (ParsedName){.syntax = NAME_JAVASCRIPT, .path = name};
    uint32_t line = 0;
    if (!eat_number(&name, &line))
        return true;
    eat_number(&name, &line);
    size_t space = MIN(str_find(name, " /"), str_find(name, " file:"));
    space = space == STR_NOT_FOUND ? str_find_last_char(name, ' ') : space;
    if (space != STR_NOT_FOUND)
        *parsed = (ParsedName){NAME_JAVASCRIPT, str_slice(name, 0, space), str_skip(name, space + 1), line};
    return true;
}

static bool is_python_file(Str file) {
    return str_ends(file, ".py") || (str_starts(file, "<") && str_ends(file, ">"));
}

// CPython's py::f:FILE, py-spy's f (FILE:LINE) and Austin's FILE:f:LINE.
static bool parse_python(Str name, ParsedName *parsed) {
    ParsedName python = {.syntax = NAME_PYTHON, .file = name};
    size_t open = str_ends(name, ")") ? str_find(name, " (") : STR_NOT_FOUND;
    if (str_eat(&python.file, "py::")) {
        python.path = str_cut(&python.file, ':');
        if (!python.file.len || python.file.ptr[0] == ':' || str_find_char(python.path, '(') != STR_NOT_FOUND)
            return false; // A C++ namespace of that name.
        *parsed = python;
        return true;
    }
    if (open != STR_NOT_FOUND) {
        python.path = str_slice(name, 0, open);
        python.file = str_slice(name, open + 2, name.len - 1);
        eat_number(&python.file, &python.line);
    } else if (eat_number(&python.file, &python.line)) {
        size_t colon = str_find_last_char(python.file, ':');
        python.path = str_skip(python.file, colon + 1);
        python.file = str_slice(python.file, 0, colon == STR_NOT_FOUND ? 0 : colon);
    }
    if (!python.path.len || !is_python_file(python.file))
        return false;
    *parsed = python;
    return true;
}

// A return type ends at the last space outside brackets before the arguments. Free text has spaces too, so what lies
// between must have a scope or be a template.
static Str without_return_type(Str name) {
    size_t start = 0;
    for (size_t at = 0; at < name.len; at = step_over(name, at)) {
        if (name.ptr[at] == ' ') {
            start = at + 1;
        } else if (name.ptr[at] == '(' && at > start && !is_one_of(name.ptr[at - 1], ":.")) {
            Str path = str_slice(name, start, at);
            bool is_function = str_ends(path, ">") || str_contains(path, "::") || str_contains(path, ".");
            return is_function ? str_skip(name, start) : name;
        }
    }
    return name;
}

static bool is_file_name(Str name) {
    for (Words ending = WORDS(".so", ".dll", ".exe", ".sys", ".dylib"); *ending; ending++)
        if (str_ends_nocase(name, *ending))
            return true;
    return str_contains(name, ".so.") || runtime_of_source(name);
}

// Whether the first dot joins two names, and is not that of a sentence, a file, a number or a compiler's suffix.
static bool is_member_path(Str path, size_t dot) {
    if (dot == 0 || dot + 1 >= path.len || is_one_of(path.ptr[dot + 1], "0123456789"))
        return false;
    bool is_one_word = find_outside(path, " ") == path.len;
    return is_one_word && !is_file_name(path) && name_without_build_suffix(path).len == path.len;
}

static NameSyntax syntax_of(Str path) {
    size_t dot = find_outside(path, "."), scope = find_outside(path, "::");
    if (dot < scope && scope < path.len)
        return find_outside(path, " ") < scope ? NAME_PLAIN : NAME_DOTTED;
    if (scope < path.len) {
        bool is_jvm_class = path.ptr[0] == 'L' && scope && path.ptr[scope - 1] == ';';
        return is_jvm_class ? NAME_DOTTED : NAME_NATIVE;
    }
    if (is_member_path(path, dot))
        return NAME_DOTTED;
    size_t open = MIN(find_outside(path, "("), find_outside(path, "<"));
    bool has_brackets = open && open < path.len && (path.ptr[open - 1] != ' ' || name_operator_at(path, 0));
    return has_brackets ? NAME_NATIVE : NAME_PLAIN;
}

ParsedName name_parse_script(Str name) {
    ParsedName parsed = {0};
    if (!parse_javascript(name, &parsed))
        (void)parse_python(name, &parsed);
    return parsed;
}

ParsedName name_parse(Str name) {
    ParsedName parsed = name_parse_script(name);
    if (parsed.syntax != NAME_PLAIN)
        return parsed;
    parsed.path = without_return_type(name);
    parsed.syntax = syntax_of(parsed.path);
    if (parsed.syntax == NAME_DOTTED && find_outside(parsed.path, ";") + 1 < parsed.path.len)
        str_eat(&parsed.path, "L");
    return parsed;
}

static size_t separator_at(Str path, size_t at, NameSyntax syntax) {
    Str rest = str_skip(path, at);
    if (str_starts(rest, "::"))
        return 2;
    if (syntax == NAME_NATIVE || !at)
        return 0;
    if (str_starts(rest, ";::") || str_starts(rest, ";."))
        return rest.ptr[1] == ':' ? 3 : 2;
    return is_one_of(rest.ptr[0], "./") ? 1 : 0;
}

Str name_next_part(Str *path, NameSyntax syntax) {
    size_t at = syntax == NAME_PLAIN ? path->len : 0;
    while (at < path->len && !separator_at(*path, at, syntax))
        at = step_over(*path, at);
    Str part = str_slice(*path, 0, at);
    *path = str_skip(*path, at < path->len ? at + separator_at(*path, at, syntax) : at);
    return part;
}

NameQualifier name_qualifier(Str inside) {
    bool is_impl = str_eat(&inside, "impl ");
    const char *separator = is_impl ? " for " : " as ";
    size_t at = find_outside(inside, separator);
    Str first = str_slice(inside, 0, at), second = str_skip(inside, at + strlen(separator));
    return is_impl && second.len ? (NameQualifier){second, first} : (NameQualifier){first, second};
}

static Str leading_path_part(Str name) {
    while (str_eat(&name, "<") || str_eat(&name, "&") || str_eat(&name, "mut ") || str_eat(&name, "dyn ") ||
           str_eat(&name, "(anonymous namespace)::"))
        continue;
    size_t length = 0;
    while (length < name.len && name_is_word_byte(name.ptr[length]))
        length++;
    size_t after = length < name.len && name.ptr[length] == '<' ? name_closing_bracket(name, length) + 1 : length;
    return str_slice(name, 0, str_starts(str_skip(name, after), "::") ? length : 0);
}

// In Rust's <T as Trait>::method, the crate is the type's, or the trait's where the type has no path.
Str name_namespace(Str name) {
    ParsedName parsed = name_parse(name);
    if (parsed.syntax != NAME_NATIVE)
        return str_slice(name, 0, 0);
    Str part = leading_path_part(parsed.path);
    size_t trait = part.len || !str_starts(name, "<") ? STR_NOT_FOUND : str_find(name, " as ");
    return trait == STR_NOT_FOUND ? part : leading_path_part(str_skip(name, trait + 4));
}

void name_add_bare(StrBuf *out, Str name) {
    ParsedName parsed = name_parse(name);
    Str path = parsed.path;
    str_eat_suffix(&path, " const");
    for (size_t at = 0, next; at < path.len; at = next) {
        next = step_over(path, at);
        bool follows_name = at && path.ptr[at - 1] != '.' && (path.ptr[at - 1] != ':' || path.ptr[at] == '<');
        bool is_arguments = parsed.syntax != NAME_PLAIN && follows_name && is_one_of(path.ptr[at], "(<[");
        bool ends_in_space = next > at + 1 && path.ptr[next - 1] == ' ';
        if (!is_arguments)
            strbuf_add(out, str_slice(path, at, ends_in_space ? next - 1 : next));
        else if (str_ends(strbuf_str(out), "::"))
            strbuf_truncate(out, out->len - 2);
    }
}

Str name_without_build_suffix(Str name) {
    static const char *const suffixes[] = {" [clone ", ".constprop.", ".isra.",   ".part.",
                                           ".llvm.",   ".lto_priv.",  ".__uniq.", ".specialized."};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        name = str_slice(name, 0, str_find(name, suffixes[i]));
    if (!str_eat_suffix(&name, ".cold"))
        (void)str_eat_suffix(&name, ".warm");

    enum {
        HASH_DIGITS = 16
    };
    uint64_t hash;
    Str stem = str_slice(name, 0, name.len - MIN(name.len, HASH_DIGITS));
    bool has_hash = str_to_u64(str_skip(name, stem.len), 16, &hash) && str_eat_suffix(&stem, "::h");
    return has_hash ? stem : name;
}

bool name_add_without_tier(StrBuf *out, Str name) {
    if (!eat_tier(&name))
        return false;
    strbuf_printf(out, "JS:%.*s", STR_ARG(name));
    return true;
}

bool name_is_async(Str name) {
    if (!str_contains(name, "{async_"))
        return false;
    Str own = {0};
    while (name.len)
        own = name_next_part(&name, NAME_NATIVE);
    return str_starts(own, "{async_");
}

Str name_thread_stem(Str name) {
    while (name.len && is_one_of(name.ptr[name.len - 1], "0123456789"))
        name.len--;
    return name;
}
