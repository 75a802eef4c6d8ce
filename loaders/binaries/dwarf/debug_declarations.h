// What DWARF says of a function apart from its name and its code: where it is defined, and whether anyone wrote it.
#pragma once

#include "core/model/symbols.h"
#include "loaders/binaries/dwarf/debug_lines.h"

// A cache for one thread. It is ready when zeroed, with `arena` set to where the paths are to live.
typedef struct {
    Arena *arena;
    IdMap by_unit;
    VEC(LineProgram) programs; // Of other units, for their tables of files.
} DebugDeclarations;

// Of the function, or the inlined call, at an offset. `program` has the unit's files.
FunctionSource debug_declarations_get(DebugDeclarations *cache, DebugUnit *unit, LineProgram *program, uint64_t offset);
void debug_declarations_free(DebugDeclarations *cache);
