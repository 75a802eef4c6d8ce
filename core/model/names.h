// Fits a function's name into a column, giving up the least telling parts first.
#pragma once

#include "core/base/str.h"

// Adds an inert form of `name` that is at most `width` columns wide, spelled as its source would. The return type and
// the arguments go first, then generics from the inside out, then scopes from the left. What identifies the function is
// cut last: its own name; for a method such as `run`, its type; for an anonymous function, its file. With `ascii`, ".."
// stands for what was left out, in place of an ellipsis.
void name_shorten(StrBuf *out, Str name, size_t width, bool ascii);

// A module's name, without what follows its stem, such as ".so.6", if it is wider than `width`. It may still not fit.
Str name_module_stem(Str name, size_t width);
