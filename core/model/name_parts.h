// The parts of a demangled C++ or Rust name. Every result is a slice of the name.
#pragma once

#include "core/base/str.h"

// The length of the operator's name at the start of the text, such as "operator<<" or "operator new[]"; or 0.
size_t name_operator_length(Str text);

// Where the bracket that opens at `open` closes, or the name's length if it does not.
size_t name_closing_bracket(Str name, size_t open);

// The name without the return type that C++ gives to templates.
Str name_without_return_type(Str name);

// The crate, or the outermost namespace or class; empty for a plain name.
Str name_namespace(Str name);

// The name without what differs from one build to the next: Rust's hash, and suffixes such as .constprop.0 or .cold.
Str name_without_build_suffix(Str name);
