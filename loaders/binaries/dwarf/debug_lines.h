// A unit's line program. It is run once past the wanted addresses, so no table of rows is ever built.
#pragma once

#include "loaders/binaries/dwarf/debug_unit.h"
#include "loaders/binaries/elf/address_range.h"

typedef struct {
    uint32_t file, line;
    bool found;
} SourceLine;

typedef struct {
    Str name;
    uint64_t directory;
    Str path; // Once it has been asked for.
} LineFile;

typedef struct {
    const DebugUnit *unit;
    DebugSizes sizes;
    uint8_t instruction_size, line_range, first_special;
    int8_t line_base;
    Cursor operand_counts, program;
    VEC(LineFile) directories, files;
} LineProgram;

// A unit without a readable program gives one that finds nothing.
LineProgram debug_lines_open(const DebugUnit *unit);

// Sets the line of each of the sorted addresses that the program covers. `lines` starts zeroed. Sequences that begin
// outside `code` are of dropped functions.
void debug_lines_find(const LineProgram *program, AddressRange code, const uint64_t *addresses, size_t count,
                      SourceLine *lines);

// A file's path, as complete as the DWARF can make it, in the arena. Empty for an unknown number.
Str debug_lines_path(LineProgram *program, uint64_t file, Arena *arena);

void debug_lines_close(LineProgram *program);
