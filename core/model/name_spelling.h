// Spells a C++ or Rust name as its source does, where a compiler or a standard library has words of its own.
#pragma once

#include "core/base/str.h"

// Adds the name with Rust's spelling for a PDB's impl$3, enum2$<T> or ref$<str$>; with std::string and its kind for
// std::__cxx11::basic_string<char, ...>; without default allocators; and with {lambda#1}, {closure} and {async fn}.
void name_respell(StrBuf *out, Str name);
