#include "core/model/name_parts.h"

static bool is_word_byte(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           byte == '_' || byte == '$' || (byte & 0x80);
}

static bool is_one_of(char byte, const char *set) {
    return byte && strchr(set, byte);
}

size_t name_operator_length(Str text) {
    Str rest = text;
    if (!str_eat(&rest, "operator") || !rest.len || is_word_byte(rest.ptr[0]))
        return 0;
    if (str_eat(&rest, "()") || str_eat(&rest, "[]"))
        return text.len - rest.len;
    size_t length = 0;
    if (rest.ptr[0] == ' ') {
        while (length < rest.len && !is_one_of(rest.ptr[length], "(<"))
            length++;
    } else {
        while (length < MIN(rest.len, 3) && is_one_of(rest.ptr[length], "<>=!+-*/%&|^~,"))
            length++;
        length += str_starts(str_skip(rest, length), " <");
    }
    return text.len - rest.len + length;
}

static size_t operator_at(Str name, size_t at) {
    return name.ptr[at] == 'o' && (at == 0 || !is_word_byte(name.ptr[at - 1]))
               ? name_operator_length(str_skip(name, at))
               : 0;
}

size_t name_closing_bracket(Str name, size_t open) {
    size_t depth = 0;
    for (size_t at = open; at < name.len; at++) {
        char byte = name.ptr[at];
        size_t operator_length = operator_at(name, at);
        if (operator_length)
            at += operator_length - 1;
        else if (is_one_of(byte, "<([{"))
            depth++;
        else if (is_one_of(byte, ">)]}") && !(byte == '>' && at && name.ptr[at - 1] == '-') && --depth == 0)
            return at;
    }
    return name.len;
}

// A return type ends at the last space outside brackets before the arguments. Names of other languages have spaces
// too, so only a template, whose arguments follow a '>', is taken to have one.
Str name_without_return_type(Str name) {
    size_t start = 0;
    for (size_t at = 0; at < name.len; at++) {
        size_t operator_length = operator_at(name, at);
        if (operator_length)
            at += operator_length - 1;
        else if (name.ptr[at] == ' ')
            start = at + 1;
        else if (name.ptr[at] == '(' && at > start && name.ptr[at - 1] != ':')
            return name.ptr[at - 1] == '>' ? str_skip(name, start) : name;
        else if (is_one_of(name.ptr[at], "<([{"))
            at = name_closing_bracket(name, at);
    }
    return name;
}

static Str leading_path_part(Str name) {
    while (str_eat(&name, "<") || str_eat(&name, "&") || str_eat(&name, "mut ") || str_eat(&name, "dyn ") ||
           str_eat(&name, "(anonymous namespace)::"))
        continue;
    size_t length = 0;
    while (length < name.len && is_word_byte(name.ptr[length]))
        length++;
    size_t after = length < name.len && name.ptr[length] == '<' ? name_closing_bracket(name, length) + 1 : length;
    return str_slice(name, 0, str_starts(str_skip(name, after), "::") ? length : 0);
}

// In Rust's <T as Trait>::method, the crate is the type's, or the trait's where the type has no path.
Str name_namespace(Str name) {
    Str part = leading_path_part(name_without_return_type(name));
    size_t trait = part.len || !str_starts(name, "<") ? STR_NOT_FOUND : str_find(name, " as ");
    return trait == STR_NOT_FOUND ? part : leading_path_part(str_skip(name, trait + 4));
}

Str name_without_build_suffix(Str name) {
    static const char *const suffixes[] = {" [clone ", ".constprop.", ".isra.",   ".part.",
                                           ".llvm.",   ".lto_priv.",  ".__uniq.", ".specialized."};
    for (size_t i = 0; i < COUNT_OF(suffixes); i++)
        name = str_slice(name, 0, str_find(name, suffixes[i]));
    (void)(str_eat_suffix(&name, ".cold") || str_eat_suffix(&name, ".warm"));

    enum {
        HASH_DIGITS = 16
    };
    uint64_t hash;
    Str stem = str_slice(name, 0, name.len - MIN(name.len, HASH_DIGITS));
    bool has_hash = str_to_u64(str_skip(name, stem.len), 16, &hash) && str_eat_suffix(&stem, "::h");
    return has_hash ? stem : name;
}
