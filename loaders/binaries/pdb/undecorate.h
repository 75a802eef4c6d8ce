// Readable names for the decorated ones of public symbols and exports. Procedures in a PDB need none of this.
#pragma once

#include "core/base/str.h"

// Adds the qualified name, without parameters, that MSVC's C++ decoration stands for. Templates and local scopes are
// not read: for those, and for any other name, this adds nothing and returns false.
bool undecorate_cpp(Str symbol, StrBuf *out);

// Takes off what 32-bit x86 adds for the calling convention: _name, _name@8 and @name@8 are all `name`.
Str undecorate_x86(Str symbol);
