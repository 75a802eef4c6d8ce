// The names of functions as DWARF gives them: demangled where there is a linkage name, and otherwise qualified by the
// namespaces, types and functions around them, so that one "operator()" is told from another.
#pragma once

#include "loaders/binaries/dwarf/debug_unit.h"

// A cache for one thread. It is ready when zeroed, with `arena` set to where the names are to live.
typedef struct {
    Arena *arena;
    IdMap by_entry;
    VEC(Str) names;
    StrBuf scratch;
} DebugNames;

// Of the function, or the inlined call, at an offset. Empty if it cannot be told.
Str debug_names_get(DebugNames *names, DebugUnit *unit, uint64_t offset);
void debug_names_free(DebugNames *names);
