#include "loaders/binaries/elf/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>
#include <stdlib.h>

// The demangler's stack grows with the symbol, and back references let a short symbol stand for an enormous name.
#define MANGLED_BYTES 16384
#define DEMANGLED_BYTES 65536

typedef struct {
    StrBuf *out;
    size_t limit;
    jmp_buf too_long;
} Sink;

static bool all_of(Str text, const char *characters) {
    for (size_t i = 0; i < text.len; i++)
        if (!text.ptr[i] || !strchr(characters, text.ptr[i]))
            return false;
    return text.len > 0;
}

static bool is_identifier(Str text) {
    return all_of(text, "abcdefghijklmnopqrstuvwxyz_ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789");
}

// Removes one ".word.123", or one ".word" if `bare`. Names in Go and Java have dots too, so only known words count.
static bool eat_clone_suffix(Str *name, bool bare) {
    static const char *const numbered[] = {".llvm", ".part",   ".isra",   ".constprop",  ".cold",       ".lto_priv",
                                           ".org",  ".__uniq", ".__part", ".localalias", ".specialized"};
    size_t dot = str_find_last_char(*name, '.');
    if (dot == STR_NOT_FOUND || dot == 0)
        return false;
    Str head = str_slice(*name, 0, dot), tail = str_skip(*name, dot + 1);
    bool found = bare && (str_is(tail, "cold") || str_is(tail, "localalias"));
    if (all_of(tail, "0123456789ABCDEF"))
        for (size_t i = 0; i < COUNT_OF(numbered) && !found; i++)
            found = str_eat_suffix(&head, numbered[i]);
    if (!found || !head.len)
        return false;
    *name = head;
    return true;
}

// Other demanglers write a suffix as " [clone .cold]" or " (.cold)".
static bool eat_printed_suffix(Str *name) {
    bool square = str_ends(*name, "]");
    if (!square && !str_ends(*name, ")"))
        return false;
    size_t open = str_find_last_char(*name, square ? '[' : '(');
    if (open == STR_NOT_FOUND || open < 2 || !str_starts(str_skip(*name, open - 1), square ? " [clone ." : " (."))
        return false;
    if (str_starts(str_skip(*name, open), "(.."))
        return false;
    *name = str_slice(*name, 0, open - 1);
    return true;
}

static void eat_rust_hash(Str *name) {
    enum {
        HASH_BYTES = 19
    };
    Str hash = str_skip(*name, name->len > HASH_BYTES ? name->len - HASH_BYTES : name->len);
    if (str_eat(&hash, "::h") && all_of(hash, "0123456789abcdef"))
        name->len -= HASH_BYTES;
}

static Str without_suffixes(Str name) {
    while (eat_printed_suffix(&name)) {
    }
    Str base = name;
    while (eat_clone_suffix(&base, true)) {
    }
    if (is_identifier(base) || str_contains(base, "::"))
        name = base;
    else
        while (eat_clone_suffix(&name, false)) {
        }
    eat_rust_hash(&name);
    return name;
}

// "memcpy@@GLIBC_2.14". Other uses of '@', as in Windows' "_f@8" and "?f@@YAXXZ", are part of the name.
static Str without_version(Str symbol) {
    Str version = symbol, name = str_cut(&version, '@');
    (void)str_eat(&version, "@");
    bool is_version = all_of(version, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_.0123456789") && version.ptr[0] >= 'A';
    return is_version && is_identifier(name) ? name : symbol;
}

static void sink_add(const char *text, size_t length, void *context) {
    Sink *sink = context;
    if (sink->out->len + length > sink->limit)
        longjmp(sink->too_long, 1);
    strbuf_add(sink->out, (Str){text, length});
}

typedef int Demangler(const char *mangled, int options, demangle_callbackref callback, void *context);

static bool run_demangler(StrBuf *out, Demangler *demangler, const char *mangled, int options) {
    size_t start = out->len;
    Sink sink = {out, .limit = start + DEMANGLED_BYTES};
    if (setjmp(sink.too_long) == 0) {
        if (demangler(mangled, options, sink_add, &sink) && out->len > start)
            return true;
    }
    strbuf_truncate(out, start);
    return false;
}

// Rust's old mangling is C++'s with a hash as the last component, which a suffix may follow.
static size_t legacy_rust_length(Str mangled) {
    enum {
        HASH_BYTES = 20
    }; // "17h", 16 digits and "E".
    for (size_t end = HASH_BYTES; end <= mangled.len; end++) {
        const char *hash = mangled.ptr + end - HASH_BYTES;
        if (mangled.ptr[end - 1] == 'E' && memcmp(hash, "17h", 3) == 0 &&
            (end == mangled.len || mangled.ptr[end] == '.'))
            return end;
    }
    return 0;
}

// `mangled` is without its first underscore.
static bool add_demangled(StrBuf *out, Str mangled) {
    if (mangled.len >= MANGLED_BYTES - 1)
        return false;
    char text[MANGLED_BYTES];
    size_t rust_length = str_starts(mangled, "ZN") ? legacy_rust_length(mangled) : 0;
    text[0] = '_';
    memcpy(text + 1, mangled.ptr, mangled.len);
    text[1 + (rust_length ? rust_length : mangled.len)] = '\0';
    if (rust_length && run_demangler(out, rust_demangle_callback, text, 0))
        return true;
    // In the other manglings, a dot can only start a suffix.
    text[strcspn(text, ".@")] = '\0';
    if (text[1] == 'R')
        return run_demangler(out, rust_demangle_callback, text, 0);
    int options = DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP | DMGL_NO_RECURSE_LIMIT;
    return run_demangler(out, cplus_demangle_v3_callback, text, options);
}

// Mach-O puts a second underscore in front, and DTrace takes the only one away.
static bool is_mangled(Str *symbol) {
    if (str_starts(*symbol, "ZN"))
        return true;
    return (str_eat(symbol, "__") || str_eat(symbol, "_")) && (str_starts(*symbol, "Z") || str_starts(*symbol, "R"));
}

void demangle(StrBuf *out, Str symbol) {
    bool is_stub = str_eat_suffix(&symbol, "@plt");
    Str mangled = symbol;
    if (!is_mangled(&mangled) || !add_demangled(out, mangled))
        strbuf_add(out, without_suffixes(without_version(symbol)));
    if (is_stub)
        strbuf_add_text(out, "@plt");
}
