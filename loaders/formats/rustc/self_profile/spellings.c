#include "loaders/formats/rustc/self_profile/spellings.h"

#include <ctype.h>

#define LOCAL_DEF_ID "DefId(0:"
#define LEGACY_HASH_LENGTH 17 // `h` and sixteen digits.

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

static Str take_word(Str *rest) {
    size_t length = 0;
    while (length < rest->len && is_word_byte(rest->ptr[length]))
        length++;
    Str word = str_slice(*rest, 0, length);
    *rest = str_skip(*rest, length);
    return word;
}

// The number in `[1]` or `#1`, which tells apart things of one name.
static Str take_number(Str *rest) {
    if (str_eat(rest, "["))
        return str_cut(rest, ']');
    return str_eat(rest, "#") ? take_word(rest) : (Str){0};
}

// Returns false at a segment that is not part of an item's name, such as a closure.
static bool add_segment(Str *rest, StrBuf *path, bool *is_impl) {
    bool doubled = str_eat(rest, "{{"), braced = doubled || str_eat(rest, "{");
    Str word = take_word(rest);
    if (doubled)
        str_eat(rest, "}}");
    Str number = take_number(rest);
    if (braced && !doubled)
        str_eat(rest, "}");
    *is_impl = braced && str_is(word, "impl");
    if (!word.len || (braced && !*is_impl))
        return false;
    strbuf_add_text(path, *is_impl ? "::{" : "::");
    strbuf_add(path, word);
    if (number.len || *is_impl) {
        strbuf_add_char(path, '#');
        strbuf_add(path, number.len ? number : STR("0"));
    }
    strbuf_add_text(path, *is_impl ? "}" : "");
    return true;
}

static bool read_numbered_path(Str rest, Str crate_name, StrBuf *path) {
    if (!str_equal(take_word(&rest), crate_name))
        return false;
    take_number(&rest);
    strbuf_truncate(path, 0);
    strbuf_add(path, crate_name);
    for (bool in_impl = false, is_impl; str_eat(&rest, "::") && add_segment(&rest, path, &is_impl) && !in_impl;)
        in_impl = is_impl;
    return path->len > crate_name.len;
}

KeyMeaning spelling_read_key(Str key, Str crate_name, StrBuf *path) {
    Str first = key;
    str_eat(&first, "(");
    if (read_numbered_path(first, crate_name, path))
        return KEY_NAMES_ITEM;
    size_t at = str_find(key, LOCAL_DEF_ID);
    if (at == STR_NOT_FOUND)
        return KEY_NAMES_NOTHING;
    Str before = str_slice(key, 0, at), rest = str_skip(key, at);
    str_cut(&rest, '~');
    if (!read_numbered_path(str_skip(rest, 1), crate_name, path))
        return KEY_NAMES_NOTHING;
    return !str_contains(before, " ") || str_ends(before, "Item(") ? KEY_NAMES_ITEM : KEY_MENTIONS_ITEM;
}

bool spelling_is_instance(Str argument) {
    return str_contains(argument, "::");
}

// Steps over `<...>`, in which `->` closes nothing.
static void skip_generics(Str *rest) {
    size_t at = 0;
    for (size_t depth = 0; at < rest->len && (depth || !at); at++) {
        if (rest->ptr[at] == '<')
            depth++;
        else if (rest->ptr[at] == '>' && at && rest->ptr[at - 1] != '-')
            depth--;
    }
    *rest = str_skip(*rest, at);
}

static bool is_legacy_hash(Str word) {
    uint64_t value;
    return word.len == LEGACY_HASH_LENGTH && str_eat(&word, "h") && str_to_u64(word, 16, &value);
}

// Adds the words of a path, and stops before a closure, `<impl ...>`, or whatever follows it.
static void take_path(Str *rest, StrBuf *out) {
    do {
        Str word = take_word(rest);
        if (word.len && !is_legacy_hash(word)) {
            strbuf_add_text(out, out->len ? "::" : "");
            strbuf_add(out, word);
        }
        if (word.len && str_eat(rest, "["))
            str_cut(rest, ']');
        if (str_starts(*rest, "<") && !str_starts(*rest, "<impl "))
            skip_generics(rest);
    } while (str_eat(rest, "::"));
}

// Takes a type, up to " as " or the `>` that ends it. One that is no path, such as a slice, is called `_`.
static void take_type(Str *rest, StrBuf *out) {
    while (str_eat(rest, "&") || str_eat(rest, "mut ") || str_eat(rest, "dyn "))
        continue;
    take_path(rest, out);
    strbuf_add_text(out, out->len ? "" : "_");
    while (rest->len && !str_starts(*rest, ">") && !str_starts(*rest, " as ") && !str_starts(*rest, " for ")) {
        if (str_starts(*rest, "<"))
            skip_generics(rest);
        else
            *rest = str_skip(*rest, str_starts(*rest, "->") ? 2 : 1);
    }
}

// The older mangling has `module::<impl Trait for Type>::member`.
static void take_impl(Str *rest, InstanceName *name) {
    take_type(rest, str_contains(str_slice(*rest, 0, str_find(*rest, ">::")), " for ") ? &name->trait_path
                                                                                       : &name->self_type);
    if (str_eat(rest, " for "))
        take_type(rest, &name->self_type);
}

void spelling_read_instance(Str text, InstanceName *name) {
    strbuf_truncate(&name->self_type, 0);
    strbuf_truncate(&name->trait_path, 0);
    strbuf_truncate(&name->path, 0);
    str_eat(&text, "(");
    bool qualified = false;
    while (str_eat(&text, "<") || str_eat(&text, "&") || str_eat(&text, "mut "))
        qualified = true;
    if (qualified) {
        take_type(&text, &name->self_type);
        if (str_eat(&text, " as "))
            take_type(&text, &name->trait_path);
    } else {
        take_path(&text, &name->path);
        if (!str_eat(&text, "<impl "))
            return;
        take_impl(&text, name);
    }
    strbuf_truncate(&name->path, 0);
    if (str_eat(&text, ">::"))
        strbuf_add(&name->path, take_word(&text));
}

// A `<` opens a qualified path, unless it follows a name and so opens its generic arguments.
static bool opens_qualified_path(Str before) {
    return str_eat_suffix(&before, "<") &&
           (!before.len || !(is_word_byte(before.ptr[before.len - 1]) || str_ends(before, ":")));
}

Str spelling_next_mention(Str *rest, Str crate_name) {
    for (Str whole = *rest; rest->len;) {
        Str before = str_slice(whole, 0, whole.len - rest->len), word = take_word(rest);
        if (!word.len)
            *rest = str_skip(*rest, 1);
        else if (str_equal(word, crate_name) && !str_ends(before, "::"))
            return str_skip(whole, before.len - opens_qualified_path(before));
    }
    return (Str){0};
}

void spelling_free_instance(InstanceName *name) {
    strbuf_free(&name->self_type);
    strbuf_free(&name->trait_path);
    strbuf_free(&name->path);
}

Str spelling_parent(Str path) {
    size_t at = str_find_last_char(path, ':');
    return str_slice(path, 0, at == STR_NOT_FOUND || !at ? 0 : at - 1);
}

Str spelling_last_segment(Str path) {
    size_t at = str_find_last_char(path, ':');
    return at == STR_NOT_FOUND ? path : str_skip(path, at + 1);
}
