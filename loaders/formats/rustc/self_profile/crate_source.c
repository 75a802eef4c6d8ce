#include "loaders/formats/rustc/self_profile/crate_source.h"

#include "loaders/input/input.h"

#include <ctype.h>

#define FILE_LIMIT 20000

// A module, trait or impl that is open. `model` is what the definitions in it start from.
typedef struct {
    Definition model;
    StrId folder; // Where the files of its modules are, with a final slash.
} SourceScope;

typedef struct {
    StrPool *strings;
    DefinitionVec found;
    VEC(SourceScope) files; // Modules that have files of their own.
    VEC(SourceScope) open;
    size_t first_derive; // Those from here on wait for their type.
    Str rest;
    uint32_t line;
} SourceScanner;

static bool is_word_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '_' || (byte & 0x80);
}

static Str advance(SourceScanner *scanner, size_t length) {
    Str taken = str_slice(scanner->rest, 0, length);
    for (size_t i = 0; i < taken.len; i++)
        if (taken.ptr[i] == '\n')
            scanner->line++;
    scanner->rest = str_skip(scanner->rest, taken.len);
    return taken;
}

// Block comments nest.
static size_t comment_length(Str text) {
    if (str_starts(text, "//"))
        return str_find_char(text, '\n');
    size_t at = 2;
    for (size_t depth = 1; depth && at < text.len;) {
        bool opens = str_starts(str_skip(text, at), "/*"), closes = str_starts(str_skip(text, at), "*/");
        depth = depth + opens - closes;
        at += opens || closes ? 2 : 1;
    }
    return at;
}

static size_t quoted_length(Str text) {
    size_t at = 1;
    while (at < text.len && text.ptr[at] != text.ptr[0])
        at += text.ptr[at] == '\\' ? 2 : 1;
    return at + 1;
}

// The text starts with the hashes or the quote of a raw string.
static size_t raw_string_length(Str text) {
    size_t hashes = str_find_char(text, '"');
    for (size_t at = hashes + 1; hashes < text.len && at < text.len; at++)
        if (text.ptr[at] == '"' && str_equal(str_slice(text, at + 1, at + 1 + hashes), str_slice(text, 0, hashes)))
            return at + 1 + hashes;
    return text.len;
}

static size_t token_length(Str text) {
    size_t end = text.ptr[0] == '\'';
    while (end < text.len && is_word_byte(text.ptr[end]))
        end++;
    Str word = str_slice(text, 0, end), after = str_skip(text, end);
    if (text.ptr[0] == '"' || (text.ptr[0] == '\'' && (end == 1 || str_starts(after, "'"))))
        return quoted_length(text);
    if ((str_is(word, "r") || str_is(word, "br") || str_is(word, "cr")) &&
        (str_starts(after, "\"") || str_starts(after, "#\"") || str_starts(after, "##")))
        return end + raw_string_length(after);
    return str_starts(text, "->") ? 2 : MAX(end, 1);
}

// A word, a literal, a lifetime or a sign. It is empty at the end of the file.
static Str next_token(SourceScanner *scanner) {
    while (scanner->rest.len) {
        if (str_starts(scanner->rest, "//") || str_starts(scanner->rest, "/*"))
            advance(scanner, comment_length(scanner->rest));
        else if (isspace((unsigned char)scanner->rest.ptr[0]))
            advance(scanner, 1);
        else
            return advance(scanner, token_length(scanner->rest));
    }
    return (Str){0};
}

static int bracket_step(Str token) {
    if (token.len != 1 || !token.ptr[0])
        return 0;
    if (strchr("([{", token.ptr[0]))
        return 1;
    return strchr(")]}", token.ptr[0]) ? -1 : 0;
}

// Skips to a semicolon outside brackets, or with `block_ends` to the end of a block if that comes first.
static void skip_item(SourceScanner *scanner, int depth, bool block_ends) {
    for (Str token; (token = next_token(scanner)).len;) {
        depth += bracket_step(token);
        if (depth <= 0 && (str_is(token, ";") || (block_ends && str_is(token, "}"))))
            return;
    }
}

static void define(SourceScanner *scanner, DefinitionKind kind, Str name) {
    Definition definition = vec_last(&scanner->open).model;
    definition.kind = kind;
    definition.name = strpool_add(scanner->strings, name);
    definition.line = scanner->line;
    vec_push(&scanner->found, definition);
}

// A macro's name is the word before each comma or bracket within derive(...), which cfg_attr may hold.
static void read_attribute(SourceScanner *scanner) {
    int depth = 0, list_depth = 0;
    Str previous = {0};
    for (Str token; (token = next_token(scanner)).len; previous = token) {
        if (list_depth && (str_is(token, ",") || str_is(token, ")")) && is_word_byte(previous.ptr[0]))
            define(scanner, DEFINITION_DERIVE, previous);
        depth += bracket_step(token);
        if (str_is(previous, "derive") && str_is(token, "("))
            list_depth = depth;
        if (depth < list_depth)
            list_depth = 0;
        if (depth <= 0 && !str_is(token, "!"))
            return;
    }
}

static StrId joined(const SourceScanner *scanner, StrId start, const char *before, Str name, const char *after) {
    char *text = memory_printf("%s%s%.*s%s", strpool_text(scanner->strings, start), before, STR_ARG(name), after);
    StrId id = strpool_add(scanner->strings, str_from(text));
    free(text);
    return id;
}

// A module or a trait, whose name follows.
static void read_named_scope(SourceScanner *scanner) {
    SourceScope scope = vec_last(&scanner->open);
    Str name = next_token(scanner), token;
    scope.model.scope = joined(scanner, scope.model.scope, "::", name, "");
    StrId file = joined(scanner, scope.folder, "", name, ".rs");
    scope.folder = joined(scanner, scope.folder, "", name, "/");
    while ((token = next_token(scanner)).len && !str_is(token, "{") && !str_is(token, ";"))
        continue;
    if (str_is(token, "{")) {
        vec_push(&scanner->open, scope);
    } else if (name.len && is_word_byte(name.ptr[0])) {
        scope.model.file = file;
        vec_push(&scanner->files, scope);
        scope.model.file = joined(scanner, scope.folder, "", STR("mod"), ".rs");
        vec_push(&scanner->files, scope);
    }
}

// In `impl<T> a::Trait<T> for b::Type<T> where ... {`, each name is the last word outside angle brackets.
static void read_impl(SourceScanner *scanner) {
    SourceScope scope = vec_last(&scanner->open);
    scope.model.in_impl = true;
    bool in_bounds = false;
    int depth = 0;
    for (Str token; (token = next_token(scanner)).len && !(str_is(token, "{") && depth <= 0);) {
        depth += str_is(token, "<") - str_is(token, ">");
        in_bounds |= str_is(token, "where");
        if (depth > 0 || in_bounds || !is_word_byte(token.ptr[0]))
            continue;
        if (str_is(token, "for"))
            scope.model.trait_name = scope.model.self_type;
        else
            scope.model.self_type = strpool_add(scanner->strings, token);
    }
    vec_push(&scanner->open, scope);
}

static void read_type(SourceScanner *scanner) {
    define(scanner, DEFINITION_TYPE, next_token(scanner));
    for (size_t i = scanner->first_derive; i + 1 < scanner->found.count; i++)
        scanner->found.items[i].self_type = vec_last(&scanner->found).name;
    skip_item(scanner, 0, true);
}

// `const` is also said of functions.
static void read_constant(SourceScanner *scanner) {
    Str name = next_token(scanner);
    if (str_is(name, "mut"))
        name = next_token(scanner);
    if (str_is(name, "fn")) {
        define(scanner, DEFINITION_FUNCTION, next_token(scanner));
        skip_item(scanner, 0, true);
    } else if (!str_is(name, "unsafe") && !str_is(name, "extern")) {
        define(scanner, DEFINITION_CONSTANT, name);
        skip_item(scanner, 0, false);
    }
}

// Returns false for a token that starts nothing, such as `pub`.
static bool read_item(SourceScanner *scanner, Str token) {
    if (str_is(token, "fn")) {
        define(scanner, DEFINITION_FUNCTION, next_token(scanner));
        skip_item(scanner, 0, true);
    } else if (str_is(token, "const") || str_is(token, "static")) {
        read_constant(scanner);
    } else if (str_is(token, "struct") || str_is(token, "enum") || str_is(token, "union")) {
        read_type(scanner);
    } else if (str_is(token, "mod") || str_is(token, "trait")) {
        read_named_scope(scanner);
    } else if (str_is(token, "impl")) {
        read_impl(scanner);
    } else if (str_is(token, "use") || str_is(token, "type")) {
        skip_item(scanner, 0, false);
    } else if (str_is(token, "{") || str_is(token, "!")) {
        skip_item(scanner, bracket_step(token), true);
    } else if (str_is(token, "}") && scanner->open.count > 1) {
        scanner->open.count--;
    } else {
        return false;
    }
    return true;
}

static void scan_file(SourceScanner *scanner, SourceScope module) {
    Error ignored = {0};
    Input *input = input_open_regular(strpool_text(scanner->strings, module.model.file), &ignored);
    if (!input)
        return;
    scanner->rest = (Str){(const char *)input->bytes, input->size};
    scanner->line = 1;
    scanner->first_derive = scanner->found.count;
    scanner->open.count = 0;
    vec_push(&scanner->open, module);
    for (Str token; (token = next_token(scanner)).len;) {
        if (str_is(token, "#"))
            read_attribute(scanner);
        else if (read_item(scanner, token))
            scanner->first_derive = scanner->found.count;
    }
    input_close(input);
}

DefinitionVec crate_source_scan(StrPool *strings, Str crate_name, const char *root_file) {
    SourceScanner scanner = {.strings = strings};
    Str path = str_from(root_file);
    SourceScope root = {.model = {.scope = strpool_add(strings, crate_name), .file = strpool_add(strings, path)},
                        .folder = strpool_add(strings, str_slice(path, 0, path.len - str_basename(path).len))};
    vec_push(&scanner.files, root);
    for (size_t i = 0; i < MIN(scanner.files.count, FILE_LIMIT); i++)
        scan_file(&scanner, scanner.files.items[i]);
    vec_free(&scanner.files);
    vec_free(&scanner.open);
    return scanner.found;
}
