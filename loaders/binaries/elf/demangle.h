// From a symbol to the name of its function, which is the same for every part and copy of it and in every rebuild.
#pragma once

#include "core/base/str.h"

// Adds the name. Rust's two manglings and C++'s are undone, also where DTrace has dropped the first underscore; C++
// keeps its parameters and loses its return type. Hashes, symbol versions and the compilers' suffixes (.cold, .part.0,
// .llvm.123, [clone ...]) are dropped, also from a name that is demangled already. "@plt" stays. Anything else is added
// as it is. Any thread may call this.
void demangle(StrBuf *out, Str symbol);
