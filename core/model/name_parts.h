// The one parser of function names, as demanglers, JIT maps and other profilers spell them. Every Str that it returns
// is a slice of the name.
#pragma once

#include "core/base/str.h"

typedef enum {
    NAME_PLAIN,      // One word, or free text such as a thread's name.
    NAME_NATIVE,     // C++ and Rust: a::B<T>::f(int).
    NAME_DOTTED,     // Go, the JVM and .NET: net/http.(*conn).serve, int a.b.C.f(int), La/b/C;::f.
    NAME_PYTHON,     // py::f:/a/b.py, and py-spy's and Austin's spellings.
    NAME_JAVASCRIPT, // V8's JS:*f /a/b.js:1:2.
} NameSyntax;

typedef struct {
    NameSyntax syntax;
    Str path;      // The function with its scopes and arguments, but no return type, tier or file. May be empty.
    Str file;      // Empty unless the name itself says where the function is.
    uint32_t line; // Or 0.
} ParsedName;

ParsedName name_parse(Str name);

// The same for the names of Python and JavaScript alone, which is quicker. Any other is NAME_PLAIN, with no path.
ParsedName name_parse_script(Str name);

// Takes the outermost scope off a path, or the function if no scope is left, and the separator after it.
Str name_next_part(Str *path, NameSyntax syntax);

// The length of the operator's name that starts at `at`, such as "operator<<" or "operator new[]"; or 0.
size_t name_operator_at(Str name, size_t at);

// Where the bracket that opens at `open` closes, or the name's length if it does not.
size_t name_closing_bracket(Str name, size_t open);

// The inside of Rust's <Type as Trait> or <impl Trait for Type>. The trait may be empty.
typedef struct {
    Str type, trait;
} NameQualifier;

NameQualifier name_qualifier(Str inside);

// The crate, or the outermost namespace or class, of a C++ or Rust name; empty for any other.
Str name_namespace(Str name);

// Adds the scopes and the function alone: "int ns::Table<int>::find(int) const" becomes "ns::Table::find".
void name_add_bare(StrBuf *out, Str name);

// The name without what differs from one build to the next: Rust's hash, and suffixes such as .constprop.0 or .cold.
Str name_without_build_suffix(Str name);

// V8 names a function anew for each tier that compiles it. For such a name, this adds the spelling that all of its
// tiers share, "JS:f /a/b.js:1:2", and returns true.
bool name_add_without_tier(StrBuf *out, Str name);

// True for the body of a Rust async fn or async block, as debug info names it. Its symbol calls it a closure.
bool name_is_async(Str name);

// A thread's name without the number that tells the threads of a pool apart: "worker-" for "worker-12".
Str name_thread_stem(Str name);

static inline bool name_is_word_byte(char byte) {
    return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z') || (byte >= '0' && byte <= '9') ||
           byte == '_' || byte == '$' || (byte & 0x80);
}
