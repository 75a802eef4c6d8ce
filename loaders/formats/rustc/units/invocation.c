#include "loaders/formats/rustc/units/invocation.h"

static void take_option(const Invocation *invocation, Str word, const char *option, Str *value) {
    if (str_is(invocation->previous, option) || (str_eat(&word, option) && str_eat(&word, "=")))
        *value = word;
}

void invocation_add_word(Invocation *invocation, Str word) {
    take_option(invocation, word, "--crate-name", &invocation->crate_name);
    take_option(invocation, word, "--crate-type", &invocation->crate_type);
    take_option(invocation, word, "--out-dir", &invocation->out_dir);
    take_option(invocation, word, "CARGO_PKG_NAME", &invocation->package);
    take_option(invocation, word, "extra-filename", &invocation->suffix);
    invocation->lints_capped |= str_starts(word, "--cap-lints");
    if (str_ends(word, ".rs"))
        invocation->source = word;
    if (str_contains(word, "opt-level="))
        invocation->optimises = !str_ends(word, "=0");
    invocation->is_test |= str_is(word, "--test");
    invocation->by_cargo |= str_starts(word, "--json=") || str_starts(word, "--emit=dep-info");
    invocation->only_queries |= str_starts(word, "--print") && !str_contains(word, "native-static-libs");
    invocation->previous = word;
}

// In cargo's newer layout every unit's folder is called `out`, and only the source's place tells.
static bool is_example(const Invocation *invocation) {
    Str folder = str_basename(invocation->out_dir), source = invocation->source;
    if (!str_is(folder, "out"))
        return str_is(folder, "examples");
    str_eat_suffix(&source, "/main.rs");
    source = str_slice(source, 0, source.len - str_basename(source).len);
    return (str_is(source, "examples/") || str_ends(source, "/examples/")) &&
           !str_ends(invocation->source, "src/main.rs");
}

UnitKind invocation_kind(const Invocation *invocation) {
    if (str_starts(invocation->crate_name, "build_script_"))
        return KIND_BUILD_SCRIPT;
    if (is_example(invocation))
        return KIND_EXAMPLE;
    // A test or benchmark with a harness of its own has neither --test nor a crate type.
    if (invocation->is_test || !invocation->crate_type.len)
        return str_contains(invocation->source, "benches/") ? KIND_BENCH : KIND_TEST;
    if (str_is(invocation->crate_type, "proc-macro"))
        return KIND_PROC_MACRO;
    return str_is(invocation->crate_type, "bin") ? KIND_BIN : KIND_LIB;
}

bool invocation_is_local(const Invocation *invocation) {
    return !invocation->lints_capped || !str_starts(invocation->source, "/");
}
