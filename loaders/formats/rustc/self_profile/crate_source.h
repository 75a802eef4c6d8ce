// Where a crate's source defines its functions, constants, types and derives. A self-profile has no source positions,
// and numbers impls where the source names them.
//
// The scan follows `mod` declarations and understands only the outline of a file. It sees nothing that macros generate,
// and does not evaluate #[cfg].
#pragma once

#include "core/base/strpool.h"

typedef enum {
    DEFINITION_FUNCTION,
    DEFINITION_CONSTANT,
    DEFINITION_TYPE,
    DEFINITION_DERIVE // `name` is the macro's, and `self_type` the type that it is on.
} DefinitionKind;

typedef struct {
    DefinitionKind kind;
    StrId scope; // The module or trait that holds it, as in "app::shapes".
    StrId name;
    StrId self_type, trait_name; // In an impl: the last segment of each path.
    bool in_impl;
    StrId file;
    uint32_t line;
} Definition;

typedef VEC(Definition) DefinitionVec;

// Those of one file are in its order. Files that cannot be read give none. Released with vec_free.
DefinitionVec crate_source_scan(StrPool *strings, Str crate_name, const char *root_file);
