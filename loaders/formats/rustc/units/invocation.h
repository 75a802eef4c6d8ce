// What a compiler's command line says of the unit that it builds.
#pragma once

#include "loaders/formats/rustc/units/build.h"

// Texts point into the words. Zero it, then add each word of the command in turn.
typedef struct {
    Str crate_name, crate_type, out_dir, source;
    Str suffix;  // -C extra-filename, which makes the names of its outputs unique.
    Str package; // Only where the words hold cargo's environment, as with `cargo -vv`.
    Str previous;
    bool is_test, optimises;
    bool by_cargo;     // Cargo asks for JSON messages; a build script that probes the compiler does not.
    bool lints_capped; // As cargo does for packages from a registry or git.
    bool only_queries; // --print: nothing is compiled.
} Invocation;

void invocation_add_word(Invocation *invocation, Str word);
UnitKind invocation_kind(const Invocation *invocation);

// Whether the package is the user's: one in the workspace, whose source cargo names by a relative path, or beside it.
bool invocation_is_local(const Invocation *invocation);
