// Rust's names as they stand in PDBs.
#pragma once

#include "core/base/str.h"

// Adds the name with Rust's own spelling for impl$3, closure$0, enum2$<T>, ref$<str$>, tuple$<A,B> and their kind.
void msvc_name_respell(StrBuf *out, Str name);
