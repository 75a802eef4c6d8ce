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
    if (str_ends(word, ".rs"))
        invocation->source = word;
    invocation->is_test |= str_is(word, "--test");
    invocation->by_cargo |= str_starts(word, "--json=") || str_starts(word, "--emit=dep-info");
    invocation->only_queries |= str_starts(word, "--print") && !str_contains(word, "native-static-libs");
    invocation->previous = word;
}

UnitKind invocation_kind(const Invocation *invocation) {
    if (str_starts(invocation->crate_name, "build_script_"))
        return KIND_BUILD_SCRIPT;
    if (str_is(str_basename(invocation->out_dir), "examples"))
        return KIND_EXAMPLE;
    // A test or benchmark with a harness of its own has neither --test nor a crate type.
    if (invocation->is_test || !invocation->crate_type.len)
        return str_contains(invocation->source, "benches/") ? KIND_BENCH : KIND_TEST;
    if (str_is(invocation->crate_type, "proc-macro"))
        return KIND_PROC_MACRO;
    return str_is(invocation->crate_type, "bin") ? KIND_BIN : KIND_LIB;
}
